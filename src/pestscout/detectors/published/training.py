"""Training one of the paper's detectors: warm-up, step decay, periodic validation, and the best checkpoint kept."""

import hashlib
import logging
import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from pestscout.detectors.detector import DetectorJob
from pestscout.detectors.matching import average_precision, best_threshold
from pestscout.detectors.published.canvas import Lesson
from pestscout.detectors.published.course import Course
from pestscout.detectors.published.curves import Curves
from pestscout.detectors.published.layout import Family, Layout
from pestscout.detectors.published.network import DetectionNetwork
from pestscout.detectors.published.resuming import SavedState
from pestscout.detectors.published.settings import PublishedSettings
from pestscout.detectors.published.trained import TrainedDetector
from pestscout.detectors.published.transfer import Start
from pestscout.errors import PestscoutError
from pestscout.formats.model_file import Arrays
from pestscout.runtime.workers import map_in_order

logger = logging.getLogger(__name__)

_STATE_VERSION = 1
_MOMENTUM = 0.9
_LONGEST_GRADIENT = 35.0
_POOR_AP50 = 10


def train_detector(job: DetectorJob, family: Family, start: Start, settings: PublishedSettings) -> TrainedDetector:
    if job.plots:
        _make_plot_folder(job.plots)
    course = Course(job.photos, settings)
    layout = start.layout(family, settings.side, settings.width, max(len(course.species), 1))
    origin = start.describe(family)
    training = _Training(layout, start, course, settings)
    logger.info("Training %s on %s at %d px, starting from %s", family, layout.backbone, layout.side, origin)
    saved = SavedState(training.key())
    if state := saved.read():
        training.restore(state)
        logger.info("Resuming after step %d of %d", training.done, settings.steps)
    with torch.random.fork_rng(devices=[0] if training.network.device == "cuda" else []):
        for lessons in map_in_order(course.batch, range(training.done, settings.steps), f"Training {family}"):
            training.step(lessons)
            if training.done % settings.validate_every == 0 or training.done == settings.steps:
                training.validate()
            saved.write_if_due(training.state)
    curves = training.curves
    overall, at_half = curves.validations[curves.best_step]
    logger.info("Kept step %d: validation mAP %.1f, AP50 %.1f", curves.best_step, overall, at_half)
    if at_half < _POOR_AP50:
        logger.warning("The detector misses most boxes; raise detector.steps, or detector.side for small specimens")
    if job.plots:
        curves.save(job.plots, f"{family}-{layout.backbone}")
    saved.remove()
    threshold = training.best_threshold if settings.score_threshold == "auto" else settings.score_threshold
    return TrainedDetector(layout, training.best_weights, course.species, threshold, settings.nms_threshold, origin)


def _make_plot_folder(folder: Path) -> None:
    """Now, so that a wrong path does not cost a finished training."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise PestscoutError(f"plots cannot be written to {folder}: {error.strerror}") from error
    if not os.access(folder, os.W_OK):
        raise PestscoutError(f"plots cannot be written to {folder}: it is read-only")


class _Training:
    def __init__(self, layout: Layout, start: Start, course: Course, settings: PublishedSettings) -> None:
        self._course, self._settings = course, settings
        self.network = DetectionNetwork(layout, settings.nms_threshold, mixed=settings.bf16, seed=settings.seed)
        if start.tensors:
            start.copy_into(self.network.module, layout.family)
            self.network.freeze(settings.frozen_stages)
        self._optimiser = _optimiser(self.network.module, settings, pretrained=bool(start.tensors))
        self.curves = Curves()
        self.best_weights: Arrays = {}
        self.best_threshold = 0.5

    @property
    def done(self) -> int:
        return len(self.curves.losses)

    def key(self) -> str:
        """Before the first step. It differs whenever the photos, the settings or the starting weights do."""
        key = hashlib.sha256(repr((_STATE_VERSION, self._settings, self._course.digest)).encode())
        for values in self.network.weights().values():
            key.update(values.data)
        return key.hexdigest()[:32]

    def step(self, lessons: Sequence[Lesson]) -> None:
        torch.manual_seed(self._settings.seed << 24 | self.done)  # Faster R-CNN samples anchors and regions.
        for group in self._optimiser.param_groups:
            group["lr"] = group["full_rate"] * self._settings.rate_factor(self.done)
        self._optimiser.zero_grad()
        loss = self.network.loss(lessons, self._settings.regions)
        loss.backward()
        length = torch.nn.utils.clip_grad_norm_(self.network.module.parameters(), _LONGEST_GRADIENT)
        if not math.isfinite((loss + length).item()):
            raise PestscoutError(
                f"the training diverged: its loss is NaN or infinite at step {self.done + 1}; "
                f"set detector.rate below {self._settings.rate:g}, or detector.bf16 to false"
            )
        self._optimiser.step()
        self.curves.losses.append(loss.item())

    def validate(self) -> None:
        canvases, photos, size = self._course.canvases, self._course.validation, self._settings.batch
        found = [each for at in range(0, len(canvases), size) for each in self.network.detect(canvases[at : at + size])]
        truth = [photo.xyxy for photo in photos]
        self.curves.validations[self.done] = average_precision(found, truth, list(map(self._course.classes, photos)))
        if self.curves.best_step == self.done:
            self.best_weights, self.best_threshold = self.network.weights(), round(best_threshold(found, truth), 3)

    def state(self) -> dict[str, Any]:
        return {
            "weights": self.network.module.state_dict(),
            "optimiser": self._optimiser.state_dict(),
            "curves": asdict(self.curves),
            "best_weights": {name: torch.from_numpy(values) for name, values in self.best_weights.items()},
            "best_threshold": self.best_threshold,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.module.load_state_dict(state["weights"])
        self._optimiser.load_state_dict(state["optimiser"])
        self.curves = Curves(**state["curves"])
        self.best_weights = {name: values.numpy() for name, values in state["best_weights"].items()}
        self.best_threshold = state["best_threshold"]


def _optimiser(module: torch.nn.Module, settings: PublishedSettings, *, pretrained: bool) -> torch.optim.Optimizer:
    by_rate: dict[float, list[torch.nn.Parameter]] = {}
    for name, parameter in module.named_parameters():
        if parameter.requires_grad:
            factor = settings.backbone_factor if pretrained and name.startswith("backbone.body.") else 1
            by_rate.setdefault(settings.rate * factor, []).append(parameter)
    groups = [{"params": parameters, "full_rate": rate} for rate, parameters in by_rate.items()]
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, momentum=_MOMENTUM, weight_decay=settings.weight_decay)
    return torch.optim.AdamW(groups, weight_decay=settings.weight_decay, fused=True)
