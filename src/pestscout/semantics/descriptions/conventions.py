"""How words are graded, following the species tables: a trait is how much of it a typical photo shows, 0 to 1."""

Grades = dict[str, float]

COVER: Grades = {
    "dot": 0.2, "spot": 0.27, "ring": 0.2, "crescent": 0.18, "patch": 0.5, "eyespot": 0.22, "band": 0.4, "line": 0.17,
    "stripe": 0.45, "streak": 0.25, "veins": 0.35, "mottling": 0.45, "speckles": 0.25, "wash": 0.25, "fringe": 0.1,
    "trim": 0.08, "sheen": 0.5, "marking": 0.3,
}  # fmt: skip
"""The grade that a mark gives its colour, where a ground colour gets 1."""

PLACE_COVER: Grades = {
    "margin": 0.35, "costa": 0.15, "tip": 0.35, "base": 0.35, "half": 0.65, "middle": 0.5, "corner": 0.15,
}  # fmt: skip
"""The same for a colour that is said of one place: "tips black"."""

WING_PATTERNS: dict[str, Grades] = {
    "dot": {"small spots": 0.7},
    "spot": {"small spots": 0.5, "large spots": 0.4},
    "ring": {"small spots": 0.4, "eyespots": 0.2},
    "crescent": {"small spots": 0.4},
    "patch": {"large spots": 0.75},
    "eyespot": {"eyespots": 0.95, "large spots": 0.25},
    "band": {"cross bands": 0.8},
    "line": {"cross bands": 0.55},
    "stripe": {"long stripes": 0.6, "cross bands": 0.45},
    "streak": {"long stripes": 0.6},
    "veins": {"contrasting veins": 0.8},
    "mottling": {"mottled": 0.8},
    "speckles": {"mottled": 0.5, "small spots": 0.4},
    "marking": {"small spots": 0.25, "large spots": 0.2, "mottled": 0.1},
}
SPOTS = frozenset({"dot", "spot", "ring", "crescent", "patch", "speckles"})
STRIPES = frozenset({"band", "line", "stripe", "streak"})
BOLD = frozenset({"large", "broad", "broadly", "stout"})
FINE = frozenset({"small", "tiny", "narrow", "narrowly", "short", "slender"})

BODY_SHARES: Grades = {
    "whole": 1.0, "body": 1.0, "back": 0.9, "thorax": 0.7, "abdomen": 0.55, "head": 0.25, "rear": 0.15, "belly": 0.1,
    "hair": 0.4, "wax": 0.9,
}  # fmt: skip
"""How much of the back's colour each part decides."""

SEX_SHARES: Grades = {"male": 0.85, "female": 0.5}

_SIZES: dict[str, Grades] = {
    "tiny": {"overall size tiny": 1.0},
    "small": {"overall size small": 1.0},
    "fairly small": {"overall size small": 0.5, "overall size medium": 0.5},
    "medium": {"overall size medium": 1.0},
    "fairly large": {"overall size medium": 0.55, "overall size large": 0.45},
    "large": {"overall size large": 0.9, "overall size medium": 0.1},
}
_BUILDS: dict[str, Grades] = {
    "slender": {"overall shape slender": 0.9},
    "narrow": {"overall shape slender": 0.9},
    "long": {"overall shape slender": 0.7},
    "cylindrical": {"overall shape slender": 0.6, "overall shape stout": 0.3},
    "stout": {"overall shape stout": 0.9},
    "broad": {"overall shape stout": 0.8},
    "round": {"overall shape round": 0.9, "overall shape stout": 0.5},
    "oval": {"overall shape stout": 0.7, "overall shape round": 0.5},
}
_SURFACES: dict[str, Grades] = {
    "hairy": {"overall surface hairy": 0.75},
    "glossy": {"overall surface glossy": 0.8},
    "smooth": {"overall surface hairy": 0.0, "overall surface glossy": 0.25},
    "matt": {"overall surface glossy": 0.0},
}
_WING_LOOKS: dict[str, Grades] = {
    "pointed": {"wings shape pointed": 0.8},
    "triangular": {"wings shape pointed": 0.5},
    "ragged": {"wings shape ragged": 0.65},
    "folded": {"wings shape folded over body": 0.9},
    "tailless": {"wings shape tailed": 0.0},
    "plain": {"wings pattern plain": 0.8},
    "transparent": {"wings pattern transparent": 0.9},
    "clear": {"wings pattern transparent": 0.9},
    "translucent": {"wings pattern transparent": 0.45},
    "barklike": {"wings pattern mottled": 0.8, "wings colour brown": 0.6},
    "leaflike": {"wings pattern mottled": 0.5, "wings colour brown": 0.7, "wings colour tan": 0.4},
}
_WING_OUTLINES: dict[str, Grades] = {
    "broad": {"wings shape broad": 0.95},
    "large": {"wings shape broad": 0.8},
    "round": {"wings shape broad": 0.8},
    "narrow": {"wings shape narrow": 0.9},
    "slender": {"wings shape narrow": 0.75},
    "long": {"wings shape narrow": 0.55},
}
_ANTENNAE: dict[str, Grades] = {
    "clubbed": {"antennae shape clubbed": 0.85},
    "feathery": {"antennae shape feathery": 0.85},
}
QUALITIES: dict[str, dict[str, Grades]] = {
    "whole": _SIZES | _BUILDS | _SURFACES | _WING_LOOKS | _ANTENNAE,
    "body": _SIZES | _BUILDS | _SURFACES,
    "back": _SURFACES,
    "thorax": _SURFACES,
    "abdomen": _BUILDS | _SURFACES,
    "wings": _WING_LOOKS | _WING_OUTLINES | _SURFACES,
    "antennae": _ANTENNAE
    | {
        "long": {"antennae size long": 0.8},
        "slender": {"antennae size long": 0.6},
        "short": {"antennae size long": 0.0},
        "threadlike": {"antennae shape feathery": 0.0, "antennae size long": 0.35},
    },
    "legs": {
        "long": {"legs size long": 0.85},
        "slender": {"legs size long": 0.6},
        "large": {"legs size long": 0.4},
        "short": {"legs size long": 0.0},
    },
    "mark": {
        "glossy": {"overall surface glossy": 0.6},
        "transparent": {"wings pattern transparent": 0.35},
        "translucent": {"wings pattern transparent": 0.15},
    },
}
"""What a quality says, by what it is said of. A grade of 0 is a denial."""

SIZE_STEPS: dict[str, tuple[tuple[float, float], ...]] = {
    "wingspan": ((7, 14), (32, 47), (62, 95)),
    "length": ((3, 5.5), (23, 40), (55, 85)),
}
"""In millimetres, where tiny fades into small, small into medium, and medium into large."""
SPANS_PER = {"wingspan": 1.0, "forewing length": 1.9, "length": 2.4}
"""For butterflies and moths, whose size is their wingspan."""
LARGEST_MILLIMETRES = 350
