"""One way to train and to ask a network of any family, on the best device there is."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torchvision.ops import nms

from pestscout import boxes
from pestscout.arrays import Pixels
from pestscout.detectors.detector import Found
from pestscout.detectors.published.canvas import Canvas, Lesson
from pestscout.detectors.published.layout import Layout
from pestscout.detectors.published.modules import build_module
from pestscout.formats.model_file import Arrays
from pestscout.runtime.precision import mixed_precision, training_device

# Faster R-CNN's second stage sees this many proposals at first, and more until there are enough for each specimen.
_FIRST_PROPOSALS, _PROPOSALS_A_SPECIMEN = 300, 16
_PROPOSALS_A_REGION = 4
_SURE_SCORE = 0.5


class DetectionNetwork:
    def __init__(self, layout: Layout, nms_threshold: float, *, mixed: bool = False, seed: int = 0) -> None:
        self.device = training_device()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.module = build_module(layout, nms_threshold).to(self.device, memory_format=torch.channels_last)
        self._layout, self._nms_threshold, self._mixed = layout, nms_threshold, mixed
        self._two_stage = layout.family == "faster-rcnn"
        self._fixed_statistics = False
        # Anchors and boxes take the type of these parts' outputs, and bf16 would put them pixels out.
        for name, part in self.module.named_modules():
            if name in ("backbone", "head", "rpn.head", "roi_heads.box_predictor"):
                part.register_forward_hook(lambda _part, _inputs, outputs: _in_float32(outputs))

    def freeze(self, stages: int) -> None:
        """The backbone's first stages, and all its batch norms, for which a batch of a few photos is too small."""
        body = self.module.backbone.body
        early = [body.conv1, *(body[f"layer{stage}"] for stage in range(1, stages + 1))] if stages else []
        for part in [*early, *(part for part in body.modules() if isinstance(part, nn.BatchNorm2d))]:
            part.requires_grad_(False)
        self._fixed_statistics = True

    def weights(self) -> Arrays:
        """A copy, with the large arrays rounded to what a model file stores in half the space."""
        return {
            name: (values.half().float() if values.ndim > 1 else values.clone()).contiguous().cpu().numpy()
            for name, values in self.module.state_dict().items()
            if values.is_floating_point()
        }

    def load(self, weights: Arrays) -> None:
        self.module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})

    def loss(self, lessons: Sequence[Lesson], regions: int) -> Tensor:
        self.module.train()
        self.module.backbone.body.train(not self._fixed_statistics)
        if self._two_stage:
            self.module.roi_heads.fg_bg_sampler.batch_size_per_image = regions
            self._limit_proposals(_PROPOSALS_A_REGION * regions)
        targets = [
            {
                "boxes": torch.tensor(lesson.xyxy, device=self.device),
                "labels": torch.tensor(lesson.classes + self._two_stage, dtype=torch.int64, device=self.device),
            }
            for lesson in lessons
        ]
        return torch.stack(list(self._run([lesson.pixels for lesson in lessons], targets).values())).sum()

    @torch.no_grad()
    def detect(self, canvases: Sequence[Canvas]) -> list[Found]:
        """One box a specimen, in pixels of each photo, however many there are."""
        self.module.eval()
        return self._detect(canvases, _FIRST_PROPOSALS)

    def _detect(self, canvases: Sequence[Canvas], proposals: int) -> list[Found]:
        if self._two_stage:
            self._limit_proposals(proposals)
        outputs = self._run([canvas.pixels for canvas in canvases])
        found = [self._on_photo(*pair) for pair in zip(outputs, canvases, strict=True)]
        if self._two_stage and proposals < self._layout.side**2 // 4:  # Beyond that, every anchor is a proposal.
            for number, each in enumerate(found):
                if np.count_nonzero(each.scores >= _SURE_SCORE) * _PROPOSALS_A_SPECIMEN > proposals:
                    (found[number],) = self._detect([canvases[number]], 4 * proposals)
        return found

    def _limit_proposals(self, count: int) -> None:
        rpn = self.module.rpn
        rpn._pre_nms_top_n = rpn._post_nms_top_n = {"training": count, "testing": count}

    def _run(self, squares: Sequence[Pixels], *targets: Sequence[dict[str, Tensor]]) -> Any:
        images = torch.from_numpy(np.stack(squares)).to(self.device).permute(0, 3, 1, 2) / 255
        with mixed_precision(self.device) if self._mixed else nullcontext():
            return self.module(list(images), *targets)

    def _on_photo(self, output: dict[str, Tensor], canvas: Canvas) -> Found:
        # Across classes, or a specimen that looks like two species would be counted twice.
        kept = nms(output["boxes"], output["scores"], self._nms_threshold)
        xyxy, scores, labels = (output[name][kept].cpu().numpy() for name in ("boxes", "scores", "labels"))
        found = Found(boxes.clip(xyxy / canvas.scale, canvas.photo_size), scores, labels - self._two_stage)
        return found.rows(boxes.area(found.xyxy) > 0)


def _in_float32(outputs: Any) -> Any:
    if isinstance(outputs, Tensor):
        return outputs.float()
    if isinstance(outputs, dict):
        return {name: _in_float32(part) for name, part in outputs.items()}
    return type(outputs)(map(_in_float32, outputs))
