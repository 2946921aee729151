"""The paper's detectors as entries of `DETECTORS`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pestscout.detectors.detector import DetectorJob
from pestscout.detectors.published.layout import Backbone, Family
from pestscout.detectors.published.settings import PAPER, PublishedSettings
from pestscout.detectors.published.trained import TrainedDetector
from pestscout.formats.model_file import Arrays


@dataclass(frozen=True)
class PublishedKind:
    family: Family
    backbone: Backbone
    """The paper's."""
    default: PublishedSettings = field(default_factory=PublishedSettings)

    @property
    def presets(self) -> Mapping[str, PublishedSettings]:
        return {"default": self.default, "paper": PAPER}

    def train(self, job: DetectorJob, settings: PublishedSettings) -> TrainedDetector:
        # These import torch.
        from pestscout.detectors.published.starting_weights import choose_start
        from pestscout.detectors.published.training import train_detector

        return train_detector(job, self.family, choose_start(self.family, self.backbone, settings), settings)

    def unpack(self, description: Mapping[str, Any], arrays: Arrays) -> TrainedDetector:
        return TrainedDetector.unpack(description, arrays)


PUBLISHED = {
    "faster-rcnn": PublishedKind("faster-rcnn", "resnet101"),
    # Training this backbone's third stage would nearly double the time.
    "faster-rcnn-resnext": PublishedKind("faster-rcnn", "resnext101_32x8d", PublishedSettings(frozen_stages=3)),
    "retinanet": PublishedKind("retinanet", "resnet101"),
    "tood": PublishedKind("tood", "resnet101"),
}
