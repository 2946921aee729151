"""What became of each true specimen, and what each spare box is."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from pestscout.detectors.matching import match, overlap_rows
from pestscout.evaluation.detection_runs import UNNAMED, FinderRun, PhotoRun
from pestscout.guide import Box

Kind = Literal["right", "missed", "misplaced", "misnamed", "background", "duplicate"]
KINDS: tuple[Kind, ...] = get_args(Kind)
Counts = dict[Kind, int]

# Below this a box is not on a specimen at all, as in TIDE (Bolya et al. 2020).
_NEAR_IOU = 0.1
SIZES = {"small": 32, "medium": 96, "large": np.inf}
"""COCO's: the side of a square of the box's area is under this many pixels."""


@dataclass(frozen=True)
class Outcome:
    """A true specimen with the box that was reported for it, or either alone."""

    kind: Kind
    true_xyxy: Box | None = None
    true_species: str | None = None
    found_xyxy: Box | None = None
    guess: str | None = None
    score: float = 0.0

    @property
    def xyxy(self) -> Box:
        box = self.true_xyxy or self.found_xyxy
        assert box is not None
        return box

    @property
    def side(self) -> float:
        left, top, right, bottom = self.xyxy
        return float(np.sqrt(max((right - left) * (bottom - top), 0)))

    @property
    def size(self) -> str:
        return next(name for name, limit in SIZES.items() if self.side < limit)

    @property
    def species(self) -> str:
        return (self.true_species if self.true_xyxy else self.guess) or "(unknown)"


def outcomes_of(photo: PhotoRun, run: FinderRun) -> list[Outcome]:
    """Of the boxes that `identify` reports."""
    found, truth = photo.proposed.above(run.threshold), photo.true_xyxy
    matches = match(found, truth)
    # Boxes that fit have first pick; the specimens that are left may then explain a box that fits badly.
    spare, left = np.flatnonzero(matches < 0), np.setdiff1d(np.arange(len(truth)), matches)
    near = np.full(len(matches), -1)
    near[spare] = np.append(left, -1)[match(found.rows(spare), truth[left], _NEAR_IOU)]

    def outcome(kind: Kind, specimen: int | None, box: int | None) -> Outcome:
        true_class = UNNAMED if specimen is None else photo.true_classes[specimen]
        return Outcome(
            kind,
            true_xyxy=None if specimen is None else tuple(truth[specimen].tolist()),
            true_species=None if true_class == UNNAMED else run.species[true_class],
            found_xyxy=None if box is None else tuple(found.xyxy[box].tolist()),
            guess=None if box is None else run.species[photo.guesses[box]],
            score=0.0 if box is None else float(found.scores[box]),
        )

    def is_misnamed(specimen: int, box: int) -> bool:
        true_class = photo.true_classes[specimen]
        if true_class >= run.known:  # For a stranger the right answer is `unknown`.
            return bool(photo.named[box])
        return true_class not in (UNNAMED, photo.guesses[box])

    outcomes = []
    for box, overlaps in enumerate(overlap_rows(found.xyxy, truth)):
        if matches[box] >= 0:
            outcomes.append(outcome("misnamed" if is_misnamed(matches[box], box) else "right", matches[box], box))
        elif near[box] >= 0:
            outcomes.append(outcome("misplaced", near[box], box))
        elif overlaps.max(initial=0) >= _NEAR_IOU:
            outcomes.append(outcome("duplicate", int(overlaps.argmax()), box))
        else:
            outcomes.append(outcome("background", None, box))
    return outcomes + [outcome("missed", specimen, None) for specimen in np.setdiff1d(left, near).tolist()]


def count_kinds(outcomes: Iterable[Outcome]) -> Counts:
    counts = Counter(outcome.kind for outcome in outcomes)
    return {kind: counts[kind] for kind in KINDS}


def count_by(outcomes: Iterable[Outcome], group_of: Callable[[Outcome], str]) -> dict[str, Counts]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(group_of(outcome), []).append(outcome)
    return {group: count_kinds(own) for group, own in groups.items()}


def failure_count(counts: Counts) -> int:
    return sum(counts.values()) - counts["right"]
