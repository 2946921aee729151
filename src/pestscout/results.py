"""What `identify` answers."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["named", "unknown", "none", "error"]
Basis = Literal["photos", "traits", "text"]


@dataclass(frozen=True)
class Finding:
    """One specimen, or a photo that gave none. The fields are the columns of a results file, in order."""

    photo: str
    status: Status
    species: str | None = None
    """Filled only when `named`."""
    best_guess: str | None = None
    confidence: float | None = None
    """The calibrated probability that `best_guess` is right."""
    basis: Basis | None = None
    """What the model knew `best_guess` from."""
    xmin: int | None = None
    ymin: int | None = None
    xmax: int | None = None
    ymax: int | None = None
    box_score: float | None = None
    """The finder's score; None where the whole photo was taken as the specimen."""
    message: str | None = None
    """The cause, when `error`."""
    traits_agreed: tuple[str, ...] = ()
    """For a guess from traits: the stated traits that the photo shows."""
    traits_disagreed: tuple[str, ...] = ()
    """For a guess from traits: stated traits that the photo lacks, and `not <trait>` for absent ones that it shows."""


def count_species(findings: Iterable[Finding]) -> Counter[str]:
    """How many specimens of each species were named."""
    return Counter(finding.species for finding in findings if finding.species is not None)
