"""What `evaluate` answers, and the arithmetic behind it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from pestscout.arrays import Flags, Floats, Integers

_CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Evaluation:
    """In percent, `ece` apart; accuracies are means over species. A figure that does not apply is None."""

    protocol: Literal["folds", "split"]
    method: str
    encoder: str
    species: int
    specimens: int
    """How many were scored."""
    t1: float | None = None
    """Accuracy on the species without photos, choosing among them only."""
    u: float | None = None
    """Accuracy on the species without photos, choosing among all."""
    s: float | None = None
    """Accuracy on the species with photos, choosing among all."""
    h: float | None = None
    accuracy: float | None = None
    """Of `best_guess`, on true boxes or whole photos."""
    named: float | None = None
    """The share of specimens of the model's species that get a name."""
    strangers_named: float | None = None
    """The share of specimens of other species that wrongly get one."""
    ece: float | None = None
    """Expected calibration error of `confidence`, from 0 to 1."""
    ap: float | None = None
    """The finder's average precision over IoU 0.5 to 0.95."""
    ap50: float | None = None
    ap50_reported: float | None = None
    """Of only the boxes that `identify` reports. The two above count fainter ones too, as is usual."""
    found: float | None = None
    """The share of true boxes that `identify` finds."""
    found_accuracy: float | None = None
    """Of `best_guess`, on those found boxes."""
    folds: Sequence[dict[str, Any]] = field(default=())

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value not in (None, ())}


def percent_by_species(right: Flags, truth: Integers) -> float | None:
    if not len(truth):
        return None
    species = np.unique(truth, return_inverse=True)[1]
    return 100 * float(np.mean(np.bincount(species, right) / np.bincount(species)))


def harmonic_mean(u: float | None, s: float | None) -> float | None:
    return None if u is None or s is None else 2 * u * s / (u + s) if u + s else 0.0


def calibration_error(confidences: Floats, right: Flags) -> float | None:
    if not len(right):
        return None
    bins = np.minimum(confidences * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(right))


def rounded(figures: dict[str, float | None]) -> dict[str, Any]:
    return {name: round(value, 4 if name == "ece" else 2) for name, value in figures.items() if value is not None}
