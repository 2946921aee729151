"""Tiles, seams, and small specimens in large photos."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scipy import ndimage

import pestscout
from pestscout import boxes
from pestscout.demo.drawings import draw_moth
from pestscout.demo.drawn_guide import DRAWN_SPECIES
from pestscout.detectors import scout as scout_module
from pestscout.detectors.cells import NOTHING, cell_centres, joined, merged
from pestscout.detectors.detector import Found
from pestscout.detectors.finder import DenseKind, Finder
from pestscout.detectors.loss import assign_cells
from pestscout.detectors.matching import match
from pestscout.detectors.scout import STRIDE, TILE, Scout
from pestscout.detectors.tiles import lay_tiles
from pestscout.detectors.training import sort_photos, train_finder
from pestscout.encoders.specimens import embed_specimens
from pestscout.formats.photos import open_photo
from pestscout.guide import Guide, LabelledPhoto, Species, Specimen
from pestscout.training.embedding import suited_to

SEEDS = st.integers(0, 1000)


def spaced_boxes(size, pitch, lengths, rng):
    """One in each square of a lattice, so that none touch."""
    lattice = np.stack(np.meshgrid(*(np.arange(0, side - pitch + 1, pitch) for side in size)), axis=-1).reshape(-1, 2)
    sides = rng.integers(*lengths, lattice.shape)
    corners = lattice + rng.integers(0, pitch - sides - 6)
    return np.hstack([corners, corners + sides]).astype(float)


@given(size=st.tuples(st.integers(1, 3000), st.integers(1, 3000)), seed=SEEDS)
def test_each_point_has_one_tile_which_shows_a_margin_around_it(size, seed):
    points, tiles = np.random.default_rng(seed).integers(0, size, (200, 2)), lay_tiles(size, 448, 32)
    assert (sum(tile.owns(points) for tile in tiles) == 1).all()
    for tile in tiles:
        needed = boxes.clip(tile.own + np.array([-32, -32, 32, 32]), size)
        assert boxes.intersection(needed[None], tile.window[None]) == boxes.area(needed)


@given(seed=SEEDS, same_iou=st.sampled_from([0.3, 0.5]))
def test_merging_by_strips_is_merging_all_pairs(seed, same_iou):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 100, (80, 2))
    found = joined([Found(np.hstack([corners, corners + rng.uniform(1, 60, (80, 2))]), rng.random(80))])
    free, expected = np.ones(80, dtype=bool), []
    for index, row in enumerate(boxes.iou(found.xyxy, found.xyxy) >= same_iou):
        if free[index]:
            expected.append(np.average(found.xyxy[free & row], axis=0, weights=found.scores[free & row] ** 2))
            free &= ~row
    np.testing.assert_allclose(merged(found, same_iou).xyxy, expected)


def box_white_patches(tiles):
    """A faultless scout: it boxes whatever a tile shows of each white patch, so halves too."""
    centres, answers = cell_centres(TILE // STRIDE) * TILE, []
    for tile in tiles:
        patches = ndimage.find_objects(ndimage.label(tile[..., 0] > 127)[0])
        targets = assign_cells(np.reshape([(x.start, y.start, x.stop, y.stop) for y, x in patches], (-1, 4)), centres)
        reaches = (targets[:, 1:] - np.tile(centres, 2)) * (-1, -1, 1, 1)
        answers.append(np.hstack([np.where(targets[:, :1] > 0, 9, -9), reaches]))
    return np.stack(answers)


@settings(max_examples=12)
@given(size=st.tuples(st.integers(200, 2000), st.integers(200, 1100)), orientation=st.sampled_from([1, 6]), seed=SEEDS)
def test_a_sweep_counts_each_specimen_once_whatever_seam_it_lies_on(size, orientation, seed):
    truth, picture = spaced_boxes(size, 110, (16, 96), np.random.default_rng(seed)), Image.new("RGB", size)
    for box in truth.astype(int).tolist():
        picture.paste("white", box)
    stored = picture.rotate(90, expand=True) if orientation == 6 else picture
    stored.getexif()[0x0112] = orientation
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scout_module, "load_network", lambda _: box_white_patches)
        found = Scout({}, 0.5, (2,)).sweep(open_photo(stored), 2)
    assert sorted(match(found, truth, 0.7)) == list(range(len(truth)))


@dataclass
class Scripted:
    """A head or a scout that gives these boxes, and notes its sweeps."""

    xyxy: list
    sweeps: list = field(default_factory=list)
    threshold, reductions = 0.5, (2,)

    def look(self, photo, windows):
        return [joined([NOTHING, Found(np.reshape(self.xyxy, (-1, 4)), np.full(len(self.xyxy), 0.9))])]

    def sweep(self, photo, reduction):
        self.sweeps.append(reduction)
        return self.look(photo, None)[0]


SWARM = [(100 * place, 20, 100 * place + 30, 50) for place in range(8)]
MOTH, WING_SPOT = (1000, 1000, 1600, 1500), (1300, 1200, 1330, 1230)


@pytest.mark.parametrize(
    ("size", "large", "small", "sweeps", "count"),
    [
        pytest.param((640, 480), [], SWARM, [], 0, id="small photo"),
        pytest.param((4000, 3000), [(500, 500, 3500, 2500)], SWARM, [], 1, id="filled close-up"),
        pytest.param((4000, 3000), [MOTH], [WING_SPOT] * 9, [4], 1, id="close-up"),
        pytest.param((4000, 3000), [], SWARM, [2], 8, id="swarm"),
        pytest.param((4000, 3000), [MOTH], [*SWARM, WING_SPOT], [4, 2], 9, id="swarm beside a moth"),
    ],
)
def test_only_a_photo_that_needs_it_is_swept(size, large, small, sweeps, count):
    scout = Scripted(small)
    found = Finder(Scripted(large), 0.4, own_scout=scout).find(open_photo(Image.new("L", size)))
    assert (scout.sweeps, len(found.scores)) == (sweeps, count)


def draw_card(path, seed):
    """White specks on blue, with dark ones that are not specimens."""
    rng, card = np.random.default_rng(seed), Image.new("RGB", (1000, 760), (70, 120, 190))
    places, pen = rng.permutation(spaced_boxes(card.size, 120, (20, 30), rng)), ImageDraw.Draw(card)
    for number, box in enumerate(places.tolist()):
        pen.ellipse(box, "white" if number < 35 else "black")
    card.save(path)
    return LabelledPhoto(path, tuple(Specimen("speck", tuple(box)) for box in places[:35].tolist()))


def test_photos_go_to_the_head_the_scout_or_both(tmp_path):
    swarm, unreadable = draw_card(tmp_path / "card.jpg", 0), LabelledPhoto(tmp_path / "missing.jpg", ())
    moth, few = (Specimen("moth", (0, 0, 400, 300)),), replace(swarm, specimens=swarm.specimens[:3])
    close_up, both, bare = (replace(swarm, specimens=each) for each in (moth, moth + swarm.specimens, ()))
    assert sort_photos([swarm, close_up, both, bare, unreadable]) == ([close_up, both, bare], [swarm, both, bare])
    assert sort_photos([few, close_up]) == ([few, close_up], [])


def test_a_guide_of_cards_teaches_small_specimens_and_the_large_moth_is_still_found(tmp_path):
    lender, cards = pestscout.load(), [draw_card(tmp_path / f"{seed}.jpg", seed) for seed in range(3)]
    trained = train_finder(cards[:2], lender.encoder, lender.finder)
    assert trained.head is lender.finder.head
    finder, scene = DenseKind().unpack(*trained.pack()), Image.new("RGB", (1500, 760), (70, 120, 190))
    moth = draw_moth(DRAWN_SPECIES[0].traits, np.random.default_rng(0), 400)
    scene.paste(Image.open(cards[2].path))
    scene.paste(moth, (1050, 200), moth)
    truth = np.vstack([cards[2].xyxy, [1050, 200, 1050 + moth.width, 200 + moth.height]])
    matches = match(finder.find(open_photo(scene)), truth)
    assert set(matches) >= set(range(len(truth)))
    assert len(matches) <= len(truth) + 2


def test_only_a_guide_of_small_specimens_is_named_at_the_small_side(tmp_path):
    encoder, card = pestscout.load().encoder, draw_card(tmp_path / "card.jpg", 0)
    specks = Guide(tmp_path, (Species("speck"),), (card,))
    assert suited_to(encoder, [specks, Guide(tmp_path, (Species("known from traits"),))]) == encoder
    suited, photo = suited_to(encoder, [specks]), open_photo(card.path)
    xyxy = np.vstack([card.xyxy[:1], [0, 0, 400, 300], card.xyxy[1:2]])
    pairs = zip(embed_specimens(suited, photo, xyxy), embed_specimens(encoder, photo, xyxy), strict=True)
    assert [np.array_equal(*pair) for pair in pairs] == [False, True, False]
