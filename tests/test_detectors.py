from dataclasses import asdict

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

import pestscout
from pestscout import boxes
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.detectors.cells import cell_centres
from pestscout.detectors.cutouts import cut_out
from pestscout.detectors.detector import Found
from pestscout.detectors.finder import DenseKind
from pestscout.detectors.general_scout import swarm_view
from pestscout.detectors.head import SIDE, merge_cells
from pestscout.detectors.layers import DenseHead
from pestscout.detectors.loss import assign_cells, dense_loss
from pestscout.detectors.matching import average_precision, best_threshold, match
from pestscout.detectors.muon import orthogonalised
from pestscout.detectors.views import Stock, crowd_view, mosaic_view, plain_view, turned_view
from pestscout.formats.photos import open_photo
from pestscout.guide import LabelledPhoto, Specimen

CELL_CENTRES = cell_centres(48)
TRUTH = np.array([[0.1, 0.1, 0.4, 0.5], [0.6, 0.55, 0.9, 0.7], [0.7, 0.1, 0.76, 0.16]])


def perfect_cells(xyxy):
    targets = assign_cells(xyxy, CELL_CENTRES)
    reaches = np.abs(targets[:, 1:] - np.tile(CELL_CENTRES, 2))
    return np.hstack([np.where(targets[:, :1] > 0, 9, -9), reaches]).astype(np.float32)


def test_overlap_and_clipping():
    first, second = np.array([[0.0, 0, 2, 2]]), np.array([[1.0, 1, 3, 3], [5, 5, 6, 6]])
    np.testing.assert_allclose(boxes.iou(first, second), [[1 / 7, 0]])
    assert boxes.clip(np.array([[-1.0, 2, 12, 9]]), (10, 5)).tolist() == [[0, 2, 10, 5]]


def test_the_cells_of_each_box_merge_back_into_it():
    found = merge_cells(perfect_cells(TRUTH))
    np.testing.assert_allclose(sorted(found.xyxy.tolist()), TRUTH, atol=1e-5)
    assert len(merge_cells(perfect_cells(TRUTH[:0])).xyxy) == 0


def test_the_loss_is_least_for_the_true_boxes():
    def loss(xyxy):
        targets = torch.tensor(assign_cells(TRUTH, CELL_CENTRES))
        return float(dense_loss(torch.tensor(perfect_cells(xyxy))[None], targets[None], CELL_CENTRES))

    assert loss(TRUTH) < 1e-3
    assert min(loss(TRUTH + 0.03), loss(TRUTH[:2])) > 0.1


def test_matching_and_average_precision_by_hand():
    # A hit, its duplicate, a hit, and the third box missed.
    found = Found(TRUTH[[0, 0, 1]], np.array([0.9, 0.8, 0.6]))
    assert match(found, TRUTH).tolist() == [0, -1, 1]
    assert average_precision([found], [TRUTH]) == pytest.approx([(34 + 33 * 2 / 3) / 1.01] * 2)
    assert best_threshold([Found(TRUTH[[0, 1, 1]], found.scores)], [TRUTH]) == pytest.approx(0.7)


def test_average_precision_has_no_cap_on_boxes():
    many = np.arange(400)[:, None] * 10 + np.array([0.0, 0, 8, 8])
    assert average_precision([Found(many, np.linspace(1, 0.5, 400))], [many]) == pytest.approx((100, 100))


@pytest.fixture(scope="module")
def white_box(tmp_path_factory):
    path, picture = tmp_path_factory.mktemp("views") / "box.png", Image.new("RGB", (300, 200))
    picture.paste("white", (110, 70, 200, 120))
    picture.save(path)
    return LabelledPhoto(path, (Specimen("box", (110, 70, 200, 120)),))


@given(seed=st.integers(0, 1000))
def test_boxes_follow_their_pixels_through_every_view(white_box, seed):
    rng = np.random.default_rng(seed)
    for view in (plain_view(white_box), turned_view(white_box, rng), mosaic_view(Stock([white_box]), rng)):
        painted = np.zeros((SIDE, SIDE), dtype=bool)
        for left, top, right, bottom in np.rint(view.xyxy * SIDE).astype(int):
            painted[top:bottom, left:right] = True
        assert np.mean(painted != (view.pixels[..., 0] > 127)) < 0.01


@pytest.fixture(scope="module")
def red_diamond(tmp_path_factory):
    folder, picture = tmp_path_factory.mktemp("cutouts"), Image.new("RGB", (300, 200), "green")
    picture.save(folder / "bare.png")
    ImageDraw.Draw(picture).polygon([(110, 95), (155, 70), (199, 95), (155, 119)], "red")
    picture.save(folder / "diamond.png")
    diamond = LabelledPhoto(folder / "diamond.png", (Specimen("diamond", (110, 70, 200, 120)),))
    return Stock([diamond], [LabelledPhoto(folder / "bare.png", ())])


def test_a_specimen_is_cut_along_its_outline_and_bare_ground_is_not(red_diamond):
    (cutout,) = red_diamond.cutouts
    assert cutout.width / cutout.height == pytest.approx(90 / 50, rel=0.1)
    assert np.asarray(cutout.getchannel("A")).mean() / 255 == pytest.approx(0.5, abs=0.07)
    assert cut_out(open_photo(red_diamond.pest_free[0].path), red_diamond.photos[0].xyxy[0]) is None


@settings(max_examples=12)
@given(seed=st.integers(0, 1000))
def test_every_pasted_specimen_has_a_box(red_diamond, seed):
    crowd = crowd_view(red_diamond.photos[0], red_diamond, np.random.default_rng(seed))
    for view in (crowd, swarm_view(red_diamond, red_diamond.cutouts, seed)):
        red = (view.pixels[..., 0] > 200) & (view.pixels[..., 1:].max(axis=-1) < 60)
        for left, top, right, bottom in np.rint(view.xyxy * len(red)).astype(int):
            red[top:bottom, left:right] = False
        assert red.mean() < 0.01
        assert ((view.xyxy >= 0) & (view.xyxy <= 1)).all()


def test_muon_evens_out_singular_values_and_keeps_their_directions():
    matrix = torch.tensor(np.random.default_rng(0).normal(size=(8, 40)) * np.geomspace(1, 30, 8)[:, None])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalised(matrix) - left @ right, 2) < 0.35


def test_a_finder_of_format_1_keeps_its_layers_and_its_grid():
    description = {"name": "dense", "encoder": asdict(pestscout.load().encoder), "threshold": 0.5}
    finder = DenseKind().unpack(description, DenseHead(768, 1).weights())
    assert (finder.head.depths, finder.general_scout, finder.own_scout) == ((0.75, 1.0), None, None)
    assert DenseHead.load(finder.head.weights)(torch.zeros(1, 24, 24, 768)).shape == (1, 24 * 24, 5)


def test_boxes_in_a_guide_train_a_finder_that_finds_and_counts(tmp_path):
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:4], 9, boxes=True)
    write_guide(tmp_path / "new", DRAWN_SPECIES[:4], 3, boxes=True, seed=1)
    pestscout.train(tmp_path / "guide", from_scratch=True).save(tmp_path / "model")
    result = pestscout.evaluate(tmp_path / "new", model=tmp_path / "model")
    assert min(result.ap50, result.found, result.found_accuracy) > 85
    findings = pestscout.load(tmp_path / "model").identify(tmp_path / "new")
    assert len(findings) == pytest.approx(result.specimens, abs=2)
    assert all(0.3 <= row.box_score <= 1 and row.xmin < row.xmax <= 448 for row in findings)


def test_boxes_train_the_borrowed_finder_further(tmp_path):
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:2], 9, boxes=True)
    write_guide(tmp_path / "new", DRAWN_SPECIES[:2], 4, boxes=True, seed=1)
    before, after = (
        pestscout.evaluate(tmp_path / "new", model=m) for m in ("builtin", pestscout.train(tmp_path / "guide"))
    )
    assert after.ap > before.ap + 2
