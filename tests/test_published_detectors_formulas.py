"""TOOD, the schedule and the augmentation, against slow and literal versions."""

import math

import numpy as np
import pytest
import torch

from pestscout import boxes
from pestscout.detectors import DetectorChoice
from pestscout.detectors.published.canvas import altered_lesson, plain_canvas
from pestscout.detectors.published.task_alignment import aligned_losses, assign
from pestscout.detectors.published.tood import TaskAlignedHead, cell_centres
from pestscout.errors import PestscoutError
from pestscout.formats.photos import open_photo

CENTRES = cell_centres(torch.empty(8, 8)).flatten(0, 1) * 8
# Two that overlap, and one between the cells' centres.
TRUE_XYXY = torch.tensor([[2.0, 2, 44, 40], [14, 10, 60, 54], [54, 57, 58, 59]])
TRUE_CLASSES = torch.tensor([2, 0, 2])


def random_cells(seed):
    random = torch.Generator().manual_seed(seed)
    scores, reaches = torch.rand(64, 3, generator=random), 6 + 20 * torch.rand(64, 4, generator=random)
    return scores.clamp(0.01, 0.99), torch.cat([CENTRES - reaches[:, :2], CENTRES + reaches[:, 2:]], dim=1)


def literal_overlaps(a, b):
    """IoU and GIoU."""
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    hull = (max(a[2], b[2]) - min(a[0], b[0])) * (max(a[3], b[3]) - min(a[1], b[1]))
    return shared / union, shared / union - (hull - union) / hull


def literal_positives(scores, xyxy):
    """Each positive cell's specimen and normalised alignment, and how many cells were contested."""
    claims = {}
    for specimen, (box, label) in enumerate(zip(TRUE_XYXY.tolist(), TRUE_CLASSES.tolist(), strict=True)):
        middle = (box[0] + box[2]) / 2, (box[1] + box[3]) / 2
        cells = {cell for cell, (x, y) in enumerate(CENTRES.tolist()) if box[0] < x < box[2] and box[1] < y < box[3]}
        cells.add(min(range(64), key=lambda cell: math.dist(CENTRES[cell].tolist(), middle)))
        u = {cell: literal_overlaps(xyxy[cell], box)[0] for cell in cells}
        t = {cell: scores[cell][label] * u[cell] ** 6 for cell in cells}
        for cell in sorted(cells, key=t.get)[-13:]:
            claims.setdefault(cell, []).append((u[cell], t[cell], specimen))
    won = {cell: max(each) for cell, each in claims.items()}
    positives = {}
    for cell, (_, t, specimen) in won.items():
        fellows = [claim for claim in won.values() if claim[2] == specimen]
        positives[cell] = specimen, t / max(claim[1] for claim in fellows) * max(claim[0] for claim in fellows)
    return positives, sum(len(each) > 1 for each in claims.values())


@pytest.mark.parametrize("seed", range(3))
def test_assignment_and_losses_follow_the_formulas(seed):
    scores, xyxy = random_cells(seed)
    positives, contested = literal_positives(scores.tolist(), xyxy.tolist())
    assert contested
    assert {specimen for specimen, _ in positives.values()} == {0, 1, 2}
    targets, box_loss = np.zeros((64, 3)), 0
    for cell, (specimen, t) in positives.items():
        targets[cell, TRUE_CLASSES[specimen]] = t
        box_loss += t * (1 - literal_overlaps(xyxy[cell].tolist(), TRUE_XYXY[specimen].tolist())[1])
    class_loss = sum(
        abs(t - s) ** 2 * -(t * math.log(s) + (1 - t) * math.log(1 - s)) if t else s**2 * -math.log(1 - s)
        for s, t in zip(scores.flatten().tolist(), targets.flat, strict=True)
    )

    wanted = assign(scores, xyxy, CENTRES, TRUE_XYXY, TRUE_CLASSES)
    losses = aligned_losses(scores.log(), xyxy, wanted)
    np.testing.assert_allclose(wanted.scores, targets, rtol=1e-4)
    assert float(losses["classification"]) == pytest.approx(class_loss / targets.sum(), rel=1e-4)
    assert float(losses["box"]) == pytest.approx(2 * box_loss / targets.sum(), rel=1e-4)


def test_a_photo_with_no_specimen_teaches_only_background():
    scores, xyxy = random_cells(0)
    losses = aligned_losses(scores.log(), xyxy, assign(scores, xyxy, CENTRES, TRUE_XYXY[:0], TRUE_CLASSES[:0]))
    assert float(losses["classification"]) == pytest.approx(float(-(scores**2 * (1 - scores).log()).sum()), rel=1e-4)
    assert losses["box"] == 0


@torch.no_grad()
def test_the_head_follows_the_formulas():
    torch.manual_seed(0)
    head, layer = TaskAlignedHead(64, 3), torch.randn(2, 64, 4, 5)
    head.offset_map[-1].bias.copy_(torch.linspace(-1.7, 1.4, 8))
    head.level_scales[1] = 1.3
    log_scores, xyxy = head(layer, 1)

    layers = [layer := block(layer) for block in head.interactive]
    stack = torch.cat(layers, dim=1)

    def task_features(task):
        w = task.attention(stack.mean(dim=(2, 3)))
        return task.narrow(torch.cat([w[:, k, None, None, None] * layers[k] for k in range(6)], dim=1))

    p, m = head.cls_logits(task_features(head.class_features)).sigmoid(), head.probability_map(stack).sigmoid()
    torch.testing.assert_close(log_scores.exp(), (p * m).sqrt())
    reaches, offsets = (1.3 * head.reaches(task_features(head.box_features))).exp(), head.offset_map(stack)
    for photo, edge, row, column in np.ndindex(2, 4, 4, 5):
        x = np.clip(column + float(offsets[photo, 2 * edge, row, column]), 0, 4)
        y = np.clip(row + float(offsets[photo, 2 * edge + 1, row, column]), 0, 3)
        expected = sum(
            max(1 - abs(x - j), 0)
            * max(1 - abs(y - i), 0)
            * ((j, i)[edge % 2] + 0.5 + (-1 if edge < 2 else 1) * float(reaches[photo, edge, i, j]))
            for i, j in np.ndindex(4, 5)
        )
        assert float(xyxy[photo, edge, row, column]) == pytest.approx(expected, abs=1e-4)


def test_the_paper_preset_warms_up_and_decays():
    paper = DetectorChoice.of("retinanet", "paper").settings
    rates = [paper.rate * paper.rate_factor(done) for done in (0, 50, 100, 999, 1000, 3499)]
    assert rates == pytest.approx([1e-6, 5.005e-4, 1e-3, 1e-3, 1e-4, 1e-4])
    assert (paper.optimiser, paper.batch, paper.steps, paper.validate_every) == ("sgd", 4, 3500, 20)
    short = DetectorChoice.of("tood", changes={"steps": "10", "warm_up_steps": "0"}).settings
    assert [short.rate_factor(done) for done in (0, 7, 8)] == [1, 1, 0.1]


@pytest.mark.parametrize("change", [{"side": "100"}, {"backbone": "vgg"}, {"rate": "nan"}, {"score_threshold": "2"}])
def test_wrong_settings_are_refused(change):
    with pytest.raises(PestscoutError, match=next(iter(change))):
        DetectorChoice.of("tood", changes=change)


def test_boxes_follow_their_specimens_through_augmentation():
    pixels = np.zeros((120, 200, 3), np.uint8)
    pixels[20:50, 110:190, 0] = 255
    photo, xyxy = open_photo(pixels), np.array([[110.0, 20, 190, 50]])

    def red_box(square):
        rows, columns = np.nonzero(square[..., 0].astype(int) - square[..., 1] > 60)
        return np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])

    canvas = plain_canvas(photo, 256)
    np.testing.assert_allclose(red_box(canvas.pixels) / canvas.scale, xyxy, atol=1.5)
    lessons = [altered_lesson(photo, xyxy, np.array([3]), 128, np.random.default_rng(seed)) for seed in range(40)]
    for lesson in lessons:
        np.testing.assert_allclose(red_box(lesson.pixels), lesson.xyxy, atol=1.5)
    assert len({round(float(boxes.area(lesson.xyxy)[0])) for lesson in lessons}) > 30
