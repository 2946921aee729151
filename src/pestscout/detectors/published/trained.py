"""A trained detector of the paper, as a model holds it."""

import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from pestscout.detectors.detector import Found
from pestscout.detectors.published.canvas import plain_canvas
from pestscout.detectors.published.layout import Layout
from pestscout.encoders.encoder import Encoder
from pestscout.errors import ModelError
from pestscout.formats.model_file import Arrays
from pestscout.formats.photos import Photo

if TYPE_CHECKING:
    from pestscout.detectors.published.network import DetectionNetwork


@dataclass(frozen=True, eq=False)
class TrainedDetector:
    layout: Layout
    weights: Arrays = field(repr=False)
    species: tuple[str, ...]
    threshold: float
    nms_threshold: float
    started_from: str
    _turn: threading.Lock = field(default_factory=threading.Lock, repr=False)
    """Torch spreads one photo over all the cores, so photos take turns."""

    @classmethod
    def unpack(cls, description: Mapping[str, Any], arrays: Arrays) -> Self:
        layout, species = Layout(**description["layout"]), tuple(map(str, description["species"]))
        if layout.classes != max(len(species), 1):
            raise ValueError("the detector's classes are not its species")
        thresholds = float(description["threshold"]), float(description["nms_threshold"])
        return cls(layout, arrays, species, *thresholds, str(description["started_from"]))

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        description = {
            "name": self.layout.family,
            "layout": asdict(self.layout),
            "species": list(self.species),
            "threshold": self.threshold,
            "nms_threshold": self.nms_threshold,
            "started_from": self.started_from,
        }
        return description, self.weights

    def prepare(self) -> None:
        with self._turn:
            _ = self._network

    def located(self, encoder: Encoder) -> Self:
        return self

    def find(self, photo: Photo) -> Found:
        return self.propose(photo).above(self.threshold)

    def propose(self, photo: Photo) -> Found:
        canvas = plain_canvas(photo, self.layout.side)
        with self._turn:
            (found,) = self._network.detect([canvas])
        return found if self.species else Found(found.xyxy, found.scores)

    @cached_property
    def _network(self) -> "DetectionNetwork":
        from pestscout.detectors.published.network import DetectionNetwork  # Imports torch.

        network = DetectionNetwork(self.layout, self.nms_threshold)
        try:
            network.load(self.weights)
        except RuntimeError as error:
            raise ModelError("the model is damaged: its detector's weights do not fit its layout") from error
        return network
