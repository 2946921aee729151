from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from pestscout.formats import copies
from pestscout.formats.copies import group_copies
from pestscout.formats.dealing import with_dealt_splits, with_validation
from pestscout.guide import LabelledPhoto, Specimen

ALTERATIONS = [
    lambda photo: photo,
    lambda photo: photo.resize((120, 90)),
    lambda photo: photo.resize((200, 200)),
    ImageOps.mirror,
    ImageOps.flip,
    lambda photo: photo.rotate(90, expand=True),
    lambda photo: photo.rotate(23, Image.Resampling.BILINEAR),
    ImageOps.grayscale,
    lambda photo: Image.merge("RGB", photo.split()[::-1]),
    lambda photo: ImageEnhance.Brightness(photo).enhance(0.6),
    lambda photo: photo.filter(ImageFilter.GaussianBlur(1.5)),
    lambda photo: photo.crop((12, 9, 228, 171)),
]


def scene(seed):
    blotches = np.random.default_rng(seed).integers(0, 256, (18, 24, 3), dtype=np.uint8)
    return Image.fromarray(blotches).resize((240, 180), Image.Resampling.BICUBIC)


def saved(folder, pictures):
    paths = [folder / f"{number:03}.jpg" for number in range(len(pictures))]
    for path, picture in zip(paths, pictures, strict=True):
        picture.save(path, quality=60)
    return paths


@pytest.mark.parametrize("leaf", [1024, 48])
def test_altered_copies_are_grouped_and_other_photos_are_not(tmp_path, monkeypatch, leaf):
    monkeypatch.setattr(copies, "_LEAF", leaf)
    pairs = [(scene(seed), alter(scene(seed))) for seed, alter in enumerate(ALTERATIONS * 2)]
    paths = saved(tmp_path, [picture for pair in pairs for picture in pair])
    assert group_copies(paths) == [[number, number + 1] for number in range(0, len(paths), 2)]


def test_lone_specimens_on_blank_cards_are_told_apart_by_look_and_place(tmp_path):
    cards = [Image.new("RGB", (240, 180), "white") for _ in range(3)]
    for seed, card in enumerate(cards):
        card.paste(scene(seed % 2).resize((50, 40)), (5 + 30 * seed, 5))
    assert group_copies(saved(tmp_path, [*cards, ImageOps.mirror(cards[0])])) == [[0, 3], [1], [2]]


def test_roboflow_names_group_photos_that_cannot_be_compared():
    names = ["a_jpg.rf.12ab.jpg", "a_1_jpg.rf.77.jpg", "a_JPG.rf.34cd.jpg", "a.jpg", "east/b.jpg", "west/b.jpg"]
    assert group_copies(list(map(Path, names))) == [[0, 2, 3], [1], [4], [5]]


def test_views_of_one_scene_do_not_become_one_group(tmp_path, caplog):
    groups = group_copies(saved(tmp_path, [Image.blend(scene(0), scene(seed), 0.22) for seed in range(1, 71)]))
    assert 1 < max(map(len, groups)) <= 50
    assert "look alike" in caplog.text


def guide_of(families):
    """From each family's size and species. The files are missing, so their names say which are copies."""
    return [
        LabelledPhoto(Path(f"{number}_jpg.rf.{copy}.jpg"), tuple(Specimen(name, (0, 0, 9, 9)) for name in species))
        for number, (size, species) in enumerate(families)
        for copy in range(size)
    ]


@given(st.lists(st.tuples(st.integers(1, 6), st.sets(st.sampled_from("abcde"), max_size=2)), max_size=40), st.randoms())
def test_copies_stay_together_every_species_trains_and_order_does_not_matter(families, random):
    photos = guide_of([(size, sorted(species)) for size, species in families])
    dealt = with_dealt_splits(photos)
    assert [replace(photo, split="train") for photo in dealt] == photos
    assert len({(photo.path.name.partition("_")[0], photo.split) for photo in dealt}) == len(families)
    trained = {each for photo in dealt if photo.split == "train" for each in photo.specimens}
    assert trained == {each for photo in photos for each in photo.specimens}
    random.shuffle(photos)
    assert set(with_dealt_splits(photos)) == set(dealt)


@given(st.lists(st.integers(1, 60), min_size=1, max_size=6))
def test_each_species_gives_about_a_tenth_to_each_held_out_split(counts):
    dealt = with_dealt_splits(guide_of([(1, [str(kind)]) for kind, count in enumerate(counts) for _ in range(count)]))
    held = Counter((photo.specimens[0].species, photo.split) for photo in dealt)
    assert all(abs(held[str(kind), split] - n / 10) < 2 for kind, n in enumerate(counts) for split in ("val", "test"))


def tally(photos):
    return [sum(photo.split == split for photo in photos) for split in ("train", "val", "test")]


def test_the_shares():
    photos = guide_of([(1, "a"), (1, "b"), (1, "ab"), (1, "")] * 25)
    assert (tally(with_dealt_splits(photos)), tally(with_validation(photos))) == ([80, 10, 10], [90, 10, 0])
    few = [tally(with_dealt_splits(guide_of([(1, "a")] * count))) for count in range(4)]
    assert few == [[0, 0, 0], [1, 0, 0], [1, 0, 1], [1, 1, 1]]


@pytest.mark.parametrize("given_split", ["val", "test"])
def test_a_given_split_stays_and_test_photos_are_not_opened(monkeypatch, given_split):
    open_photo, opened = copies.open_photo, set()
    monkeypatch.setattr(copies, "open_photo", lambda path: opened.add(path) or open_photo(path))
    photos = guide_of([(1, "a")] * 100)
    photos[:10] = [replace(photo, split=given_split) for photo in photos[:10]]
    dealt = with_dealt_splits(photos)
    assert (dealt[:10], tally(dealt)) == (tuple(photos[:10]), [80, 10, 10])
    assert opened == {photo.path for photo in photos if photo.split != "test"}
    opened.clear()
    assert (with_dealt_splits(dealt), with_validation(dealt), opened) == (dealt, dealt, set())
