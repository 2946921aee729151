"""The finder. It has one class, so it finds species that it never saw. docs/finding.md tells how it works."""

import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np

from pestscout import boxes
from pestscout.arrays import Flags, Floats
from pestscout.detectors.cells import NOTHING, joined, merged
from pestscout.detectors.detector import Detector, DetectorJob, Found
from pestscout.detectors.head import SIDE, Head
from pestscout.detectors.scout import LONGEST, SCALE_STEP, Scout
from pestscout.detectors.sheets import check_sightings
from pestscout.encoders.encoder import Encoder
from pestscout.formats.model_file import Arrays
from pestscout.formats.photos import Photo
from pestscout.runtime.network import Recipe, load_network
from pestscout.settings import Settings

logger = logging.getLogger(__name__)

LARGE_PHOTO = 2 * SIDE
"""A photo with a longer side than this has detail that the head cannot see, and scouts may sweep it."""
SMALL_SPECIMEN = 1 / 20
"""As a share of a large photo's long side. Under it, a specimen is a scout's to find."""
LARGE_SPECIMEN = 1 / 8
"""Likewise. A photo with one is taken for a close-up, unless a peek shows a swarm beside it."""
# A peek shows a swarm if it has this many sightings, which the head does not check.
_SWARM, _SURE_UNCHECKED = 5, 0.6
# With this share of the photo inside the boxes of its specimens, it is a close-up without a peek.
_FILLED = 1 / 3
_SCOUTS = ("general_scout", "own_scout")
_FORMAT_1_DEPTHS = (0.75, 1.0)


@dataclass(frozen=True)
class Finder:
    head: Head | None
    """None if all that it was trained on was too small for a head."""
    threshold: float
    """The score from which a box counts as a specimen, fitted on validation photos."""
    general_scout: Scout | None = None
    """It sights anything like an insect, and the head checks each sighting."""
    own_scout: Scout | None = None
    """It was trained on a guide's own large photos, and its word stands."""

    species: ClassVar[tuple[str, ...]] = ()

    @property
    def recipes(self) -> list[Recipe]:
        return [part.recipe for part in (self.head, self.general_scout, self.own_scout) if part]

    def prepare(self) -> None:
        for recipe in self.recipes:
            load_network(recipe)

    def located(self, encoder: Encoder) -> "Finder":
        return replace(self, head=self.head and replace(self.head, encoder=self.head.encoder.located(encoder)))

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        description: dict[str, Any] = {"name": "dense", "threshold": self.threshold}
        arrays: Arrays = {}
        if self.head:
            description |= {"encoder": asdict(self.head.encoder), "depths": self.head.depths}
            arrays |= self.head.weights
        for role in _SCOUTS:
            if scout := getattr(self, role):
                description[role] = {name: getattr(scout, name) for name in ("threshold", "reductions", "evenness")}
                arrays |= {f"{role}/{name}": values for name, values in scout.weights.items()}
        return description, arrays

    def find(self, photo: Photo) -> Found:
        return self.propose(photo).above(self.threshold)

    def propose(self, photo: Photo) -> Found:
        """Faint boxes too."""
        found = self.head.look(photo, boxes.whole(photo.size))[0] if self.head else NOTHING
        if not self._calls_for_sweeps(photo, found.above(self.threshold).xyxy):
            return found
        found = found.rows(boxes.lengths(found.xyxy) >= SMALL_SPECIMEN * max(photo.size))
        settled = found.above(self.threshold).xyxy
        for scout, reduction in self._sweeps(photo):
            sightings = scout.sweep(photo, reduction)
            if reduction > scout.reductions[0]:  # The next sweep sees these better.
                sightings = sightings.rows(boxes.lengths(sightings.xyxy) >= 0.75 * LONGEST * reduction / SCALE_STEP)
            sightings = sightings.rows(~_lie_on(sightings.xyxy, settled))
            if self.head and scout is self.general_scout:
                new = check_sightings(self.head, photo, sightings.above(scout.threshold), self.threshold)
            else:  # Onto the head's scale, so that one threshold serves.
                new = Found(
                    sightings.xyxy, np.interp(sightings.scores, (0, scout.threshold, 1), (0, self.threshold, 1))
                )
            # What the guide's own scout has turned down, the general one does not bring up again.
            is_last_word = scout is self.own_scout and reduction == scout.reductions[0]
            settled = np.vstack([settled, (new if is_last_word else new.above(self.threshold)).xyxy])
            found = joined([found, new])
        return merged(found)

    def _calls_for_sweeps(self, photo: Photo, seen: Floats) -> bool:
        scouts = list(filter(None, (self.own_scout, self.general_scout)))
        if not scouts or (self.head and max(photo.size) <= LARGE_PHOTO):
            return False
        if boxes.lengths(seen).max(initial=0) < LARGE_SPECIMEN * max(photo.size):
            return True
        if boxes.area(seen).sum() >= _FILLED * np.prod(photo.size):
            return False
        # A quarter of the finest sweep's pixels, which shows some of any swarm.
        for scout in scouts:
            sure = scout.threshold if scout is self.own_scout else _SURE_UNCHECKED
            peeked = scout.sweep(photo, 2 * scout.reductions[0]).above(sure).xyxy
            if np.count_nonzero(~boxes.intersection(peeked, seen).any(axis=1)) >= _SWARM:
                return True
        return False

    def _sweeps(self, photo: Photo) -> list[tuple[Scout, int]]:
        """Coarsest first, so that a specimen is known before its spots and legs are seen."""
        sweeps = [(self.own_scout, each) for each in self.own_scout.reductions] if self.own_scout else []
        if general := self.general_scout:
            for reduction in general.reductions:
                sweeps.append((general, reduction))
                if LONGEST * reduction >= 1.5 * SMALL_SPECIMEN * max(photo.size):  # The head takes over from here.
                    break
        return sorted(sweeps, key=lambda sweep: -sweep[1])


def _lie_on(xyxy: Floats, specimens: Floats) -> Flags:
    """Whether each box's centre is on one of the specimens, taken as ovals: a box's corners are mostly empty."""
    centres, covered = boxes.centres(xyxy), np.zeros(len(xyxy), dtype=bool)
    for centre, sides in zip(boxes.centres(specimens), boxes.sides(specimens), strict=True):
        covered |= np.hypot(*((centres - centre) / sides).T) <= 0.5
    return covered


class DenseKind:
    presets: ClassVar[Mapping[str, Settings]] = {"default": Settings()}

    def train(self, job: DetectorJob, settings: Settings) -> Detector | None:
        from pestscout.detectors.training import train_finder  # Imports torch.

        if job.plots:
            logger.warning("Only the published detectors draw their training, so nothing is written to %s", job.plots)
        return train_finder(job.photos, job.encoder, job.start if isinstance(job.start, Finder) else None)

    def unpack(self, description: Mapping[str, Any], arrays: Arrays) -> Finder:
        def weights(owner: str) -> Arrays:
            return {name.rpartition("/")[2]: each for name, each in arrays.items() if name.rpartition("/")[0] == owner}

        head = None
        if "encoder" in description:
            depths = tuple(description.get("depths", _FORMAT_1_DEPTHS))
            head = Head(Encoder.from_record(description["encoder"]), weights(""), depths)
        scouts = {
            role: Scout(weights(role), **{**record, "reductions": tuple(record["reductions"])})
            for role in _SCOUTS
            if (record := description.get(role))
        }
        return Finder(head, float(description["threshold"]), **scouts)
