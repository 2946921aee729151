"""What every detector gives, and what it must offer to be trained, used and saved."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from pestscout.arrays import Flags, Floats, Integers
from pestscout.encoders.encoder import Encoder
from pestscout.formats.model_file import Arrays
from pestscout.formats.photos import Photo
from pestscout.guide import LabelledPhoto


@dataclass(frozen=True)
class Found:
    xyxy: Floats
    scores: Floats
    """Falling."""
    classes: Integers | None = None
    """Indices in `Detector.species`; None from a detector that only finds."""

    def rows(self, kept: Flags | Integers) -> "Found":
        return Found(self.xyxy[kept], self.scores[kept], None if self.classes is None else self.classes[kept])

    def above(self, score: float) -> "Found":
        return self.rows(self.scores >= score)


class Detector(Protocol):
    @property
    def threshold(self) -> float:
        """The score from which a box counts as a specimen."""

    @property
    def species(self) -> tuple[str, ...]:
        """The classes that it names itself. With none it only finds, and the model's method names the boxes."""

    def prepare(self) -> None:
        """Download and compile what `find` will need."""

    def find(self, photo: Photo) -> Found:
        """The specimens, in pixels of the upright, full-size photo. Any thread may call."""

    def propose(self, photo: Photo) -> Found:
        """Faint boxes too, for average precision."""

    def located(self, encoder: Encoder) -> "Detector":
        """Taking weights from where `encoder` has them, if it uses the same ones."""

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        """For the model file. The description's `name` is its key in `DETECTORS`."""


@dataclass(frozen=True)
class DetectorJob:
    photos: Sequence[LabelledPhoto]
    """The train and val photos in which every specimen has a box. At least one has a specimen."""
    encoder: Encoder
    start: Detector | None = None
    """The borrowed finder."""
    plots: Path | None = None
    """A folder for the curves of loss and validation mAP."""


class DetectorKind(Protocol):
    """An entry of `DETECTORS`. Importing it must not import torch."""

    @property
    def presets(self) -> Mapping[str, Any]:
        """`Settings` by name: `default`, and `paper` where there is one."""

    def train(self, job: DetectorJob, settings: Any) -> Detector | None: ...

    def unpack(self, description: Mapping[str, Any], arrays: Arrays) -> Detector: ...
