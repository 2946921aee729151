"""The traits that the built-in model knows, each named `part aspect value`."""

_VALUES_BY_GROUP = {
    "overall form": "butterfly, moth, beetle, bug or hopper, aphid or whitefly, fly or wasp, grasshopper or cricket, "
    "caterpillar, grub or maggot, mite, waxy or scale",
    "overall size": "tiny, small, medium, large",
    "overall shape": "slender, stout, round",
    "overall surface": "hairy, glossy",
    "wings colour": "black, brown, tan, grey, white, yellow, orange, red, green, blue, purple, pink",
    "wings pattern": "plain, small spots, large spots, eyespots, cross bands, long stripes, contrasting veins, "
    "dark margin, marginal dots, mottled, contrasting tip, transparent",
    "wings shape": "broad, narrow, pointed, ragged, tailed, folded over body",
    "back colour": "black, brown, pale, yellow, orange or red, green",
    "back pattern": "stripes, spots",
    "tail colour": "bright",
    "tail pattern": "banded",
    "tail shape": "tuft or horn",
    "antennae shape": "clubbed, feathery",
    "antennae size": "long",
    "legs size": "long",
}

STANDARD_TRAITS: tuple[str, ...] = tuple(
    f"{group} {value}" for group, values in _VALUES_BY_GROUP.items() for value in values.split(", ")
)
