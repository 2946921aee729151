"""One picture of the photos on which a finder failed most."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw

from pestscout import boxes
from pestscout.arrays import Floats
from pestscout.errors import PhotoError
from pestscout.evaluation.detection_failures import Kind, Outcome, count_kinds
from pestscout.evaluation.detection_scores import Case, DetectionScores
from pestscout.formats.drawing import paste_label, text_label
from pestscout.formats.photos import open_photo
from pestscout.guide import Box

_SIDE, _GAP, _COLUMNS = 480, 12, 3
_TEXT_SIZE, _LINE = 15, 22
_PAPER, _TRUE = (228, 228, 228), (255, 255, 255)
_COLOURS: dict[Kind, tuple[int, int, int]] = {
    "right": (70, 220, 110),
    "missed": (255, 85, 85),
    "misplaced": (255, 170, 0),
    "misnamed": (255, 120, 255),
    "background": (80, 200, 255),
    "duplicate": (245, 240, 60),
}
# Where specimens would be drawn smaller than this, only the worst part of the photo is shown.
_LEGIBLE_SIDE = 20
# More labels than this hide the specimens; the colours still tell the kinds apart.
_MOST_LABELS = 6


def worst_cases_sheet(scores: DetectionScores) -> Image.Image:
    """True boxes are white, or red if missed; a found box has the colour of its kind. The photos are read again."""
    cases = scores.worst_cases
    width, height, top = _SIDE + _GAP, _SIDE + 2 * _LINE + _GAP, _LINE + 2 * _GAP
    sheet = Image.new("RGB", (_GAP + _COLUMNS * width, top + -(-len(cases) // _COLUMNS) * height), _PAPER)
    left = _GAP
    for text, colour in ({"true box": _TRUE} | _COLOURS if cases else {"No failures": _PAPER}).items():
        label = text_label(text, _TEXT_SIZE, colour)
        sheet.paste(label, (left, _GAP))
        left += label.width + _GAP
    for number, case in enumerate(cases):
        row, column = divmod(number, _COLUMNS)
        sheet.paste(_cell(case), (_GAP + column * width, top + row * height))
    return sheet


def _cell(case: Case) -> Image.Image:
    cell = Image.new("RGB", (_SIDE, _SIDE + 2 * _LINE), _PAPER)
    title = "/".join(case.photo.parts[-2:])
    with suppress(PhotoError):  # It has gone since it was scored, and its caption is all that is left.
        photo = open_photo(case.photo)
        view = _view(case, photo.size)
        extent = view[2:] - view[:2]
        scale = _SIDE / extent.max()
        width, height = (max(round(length * scale), 1) for length in extent.tolist())
        picture = Image.fromarray(photo.render(view[None], _SIDE)[0]).resize((width, height))
        _draw(picture, case.outcomes, view, scale)
        cell.paste(picture, (0, 2 * _LINE))
        title += " (part)" * bool((extent < photo.size).any())
    counts = ", ".join(f"{count} {kind}" for kind, count in count_kinds(case.outcomes).items() if count)
    for line, text in enumerate((title, counts)):
        paste_label(cell, text_label(text, _TEXT_SIZE, _PAPER), 0, line * _LINE)
    return cell


def _view(case: Case, size: tuple[int, int]) -> Floats:
    """The whole photo, or the square of it that holds the most failures."""
    side = max(float(np.median([failure.side for failure in case.failures])) / _LEGIBLE_SIDE, 1) * _SIDE
    extent = np.minimum(side, size)
    xyxy = np.array([failure.xyxy for failure in case.failures])
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    corners = np.clip(centres - extent / 2, 0, size - extent)
    corner = max(corners, key=lambda corner: ((centres >= corner) & (centres <= corner + extent)).all(axis=1).sum())
    return np.concatenate([corner, corner + extent])


def _draw(picture: Image.Image, outcomes: Sequence[Outcome], view: Floats, scale: float) -> None:
    def placed(box: Box) -> list[float]:
        return [float(edge) for edge in (box - np.tile(view[:2], 2)) * scale]

    pen = ImageDraw.Draw(picture)
    for outcome in outcomes:
        if outcome.true_xyxy:
            pen.rectangle(placed(outcome.true_xyxy), outline=_TRUE, width=2)
    for outcome in outcomes:
        pen.rectangle(placed(outcome.found_xyxy or outcome.xyxy), outline=_COLOURS[outcome.kind], width=2)
    in_view = boxes.intersection(np.array([outcome.xyxy for outcome in outcomes]), view[None])[:, 0] > 0
    failures = [outcome for outcome, seen in zip(outcomes, in_view, strict=True) if seen and outcome.kind != "right"]
    for outcome in failures if len(failures) <= _MOST_LABELS else ():
        label = text_label(_wording(outcome), _TEXT_SIZE - 2, _COLOURS[outcome.kind])
        left, top, _, _ = placed(outcome.found_xyxy or outcome.xyxy)
        paste_label(picture, label, left, top - label.height)


def _wording(outcome: Outcome) -> str:
    if outcome.kind == "misnamed":
        return f"{outcome.species} as {outcome.guess}"
    return f"missed {outcome.species}" if outcome.kind == "missed" else f"{outcome.kind} {outcome.score:.2f}"
