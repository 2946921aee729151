import csv
from collections import Counter
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pestscout import boxes
from pestscout.demo.drawings import draw_moth
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.demo.scenes import draw_scene
from pestscout.guide import Species

PLAIN = {"wings colour yellow": 1, "wings shape broad": 1, "back colour pale": 1}


def moth(traits, seed=0):
    return draw_moth(traits, np.random.default_rng(seed))


def solid_pixels(image):
    pixels = np.asarray(image)
    return pixels[pixels[..., 3] == 255, :3]


def present(species):
    return {trait for trait, value in species.traits.items() if value}


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_moth_is_a_tight_antialiased_cut_out():
    image = moth({})
    assert (image.mode, image.getbbox()) == ("RGBA", (0, 0, *image.size))
    assert 197 <= max(image.size) <= 200
    assert len(image.getchannel("A").getcolors()) > 2


@pytest.mark.parametrize(("colour", "channel"), [("red", 0), ("green", 1), ("blue", 2)])
def test_the_strongest_wing_colour_shows(colour, channel):
    pixels = solid_pixels(moth({"wings colour white": 0.2, f"wings colour {colour}": 0.9}))
    assert (pixels.argmax(axis=1) == channel).mean() > 0.75


@pytest.mark.parametrize(
    "trait",
    [
        *(f"wings pattern {name}" for name in ("small spots", "large spots", "eyespots", "cross bands")),
        *(f"wings pattern {name}" for name in ("long stripes", "dark margin", "contrasting tip", "contrasting veins")),
        "back colour black",
    ],
)
def test_dark_traits_darken_a_yellow_moth(trait):
    def dark_share(traits):
        return (solid_pixels(moth(traits)).max(axis=1) < 100).mean()

    assert dark_share(PLAIN | {"back colour pale": 0.1, trait: 1}) > dark_share(PLAIN) + 0.02


def test_narrow_wings_cover_less_than_broad_ones():
    assert len(solid_pixels(moth({"wings shape narrow": 1}))) < 0.65 * len(solid_pixels(moth(PLAIN)))


def test_drawings_vary_with_the_seed_only():
    assert moth(PLAIN, 1) == moth(PLAIN, 1) != moth(PLAIN, 2)


def test_any_species_can_be_learnt_from_the_others():
    assert len({species.name for species in DRAWN_SPECIES}) == 16
    assert min(Counter(trait for species in DRAWN_SPECIES for trait in present(species)).values()) == 4
    assert min(len(present(one) - present(other)) for one, other in combinations(DRAWN_SPECIES, 2)) >= 3


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.sampled_from(DRAWN_SPECIES), max_size=5), st.integers(48, 240), st.integers(48, 240), st.integers(0))
def test_moths_lie_apart_and_inside_the_scene(species, width, height, seed):
    scene, specimens = draw_scene(species, np.random.default_rng(seed), (width, height))
    assert (scene.mode, scene.size) == ("RGB", (width, height))
    assert [specimen.species for specimen in specimens] == [kind.name for kind in species]
    xyxy = np.array([specimen.xyxy for specimen in specimens], dtype=float).reshape(-1, 4)
    assert ((xyxy >= 0) & (xyxy <= scene.size * 2)).all()
    assert np.array_equal(boxes.iou(xyxy, xyxy), np.eye(len(species)))


def test_a_box_fits_its_moth():
    blue = Species("blue", traits={"wings colour blue": 1, "wings shape tailed": 1, "back colour black": 1})
    scene, [specimen] = draw_scene([blue], np.random.default_rng(0), fill=(0.6, 0.6))
    pixels = np.asarray(scene).astype(int)
    left, top, right, bottom = Image.fromarray(pixels[..., 2] > pixels[..., 0] + 40).getbbox()
    assert (left, right, bottom) == pytest.approx([specimen.xyxy[edge] for edge in (0, 2, 3)], abs=4)
    assert 0 <= top - specimen.xyxy[1] < 20  # The antennae stand above the wings.


def test_a_guide_of_close_ups(tmp_path):
    first, second, third = DRAWN_SPECIES[:3]
    write_guide(tmp_path / "all", [first, second, third], 2, without_photos=[first.name])
    files = contents(tmp_path / "all")
    photos = [f"photos/{kind.name}/00{number}.jpg" for kind in (second, third) for number in (0, 1)]
    assert set(files) == {"species.csv", *photos}
    rows = list(csv.DictReader(files["species.csv"].decode("utf-8-sig").splitlines()))
    assert [(row["species"], row["wings colour green"]) for row in rows] == [
        *[("green eyespot moth", "1.0"), ("yellow eyespot moth", ""), ("red eyespot moth", "")]
    ]
    with Image.open(tmp_path / "all" / photos[0]) as photo:
        assert photo.size == (224, 224)
    for seed in (0, 1):
        write_guide(tmp_path / str(seed), [third], 2, seed=seed)
        assert (contents(tmp_path / str(seed))[photos[-1]] == files[photos[-1]]) == (seed == 0)


def test_a_guide_with_boxes(tmp_path):
    write_guide(tmp_path, DRAWN_SPECIES[:3], 4, without_photos=[DRAWN_SPECIES[2].name], boxes=True)
    annotations = [ElementTree.parse(path) for path in sorted((tmp_path / "Annotations").iterdir())]
    assert [tree.findtext("filename") for tree in annotations] == sorted(contents(tmp_path / "JPEGImages"))
    assert len(annotations) == 8
    assert {len(tree.findall("object")) for tree in annotations} == {1, 2, 3}
    entries = [entry for tree in annotations for entry in tree.findall("object")]
    assert {entry.findtext("name") for entry in entries} == {"green eyespot moth", "yellow eyespot moth"}
    for entry in entries:
        left, top, right, bottom = (int(edge.text) for edge in entry.find("bndbox"))
        assert 1 <= left < right <= 448
        assert 1 <= top < bottom <= 336
