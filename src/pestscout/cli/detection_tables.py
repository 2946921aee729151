"""A finder's failures, as tables for people to read."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pestscout.evaluation.detection_failures import Counts
    from pestscout.evaluation.detection_scores import DetectionScores

_SPECIES_SHOWN = 15

Table = tuple[list[str], list[list[object]]]


def failure_tables(scores: "DetectionScores") -> Iterator[Table]:
    """The headers and rows of each. There is none where there was neither a specimen nor a box."""

    def table(title: str, groups: Mapping[str, "Counts"]) -> Table:
        return [title, *scores.failures], [[group, *counts.values()] for group, counts in groups.items()]

    if not any(scores.failures.values()):
        return
    yield table("size", {**scores.failures_by_size, "all": scores.failures})
    species = list(scores.failures_by_species.items())
    shown, rest = dict(species[:_SPECIES_SHOWN]), [counts for _, counts in species[_SPECIES_SHOWN:]]
    if rest:
        shown[f"{len(rest)} more"] = {kind: sum(counts[kind] for counts in rest) for kind in scores.failures}
    yield table("species", shown)
