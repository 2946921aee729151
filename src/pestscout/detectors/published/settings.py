"""What `--set detector.KEY=VALUE` can change, and the paper's values."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le, MultipleOf

from pestscout.detectors.published.layout import LARGEST_SIDE, LARGEST_WIDTH, MULTIPLE, Backbone
from pestscout.settings import Count, Positive, Settings, Share, Weight, Whole

_LATE_DECAY = 0.8


@dataclass(frozen=True, kw_only=True)
class PublishedSettings(Settings):
    """The defaults are cut down to what two cores can finish."""

    backbone: Literal["auto", Backbone] = "auto"
    """`auto` is the checkpoint's, or the paper's, or a smaller one if the paper's weights cannot be had."""
    weights: str = "coco"
    """`coco`, `imagenet`, `random`, or the path of a checkpoint."""
    names: bool = True
    """False only finds, and leaves every name to the model."""
    side: Annotated[int, Ge(3 * MULTIPLE), Le(LARGEST_SIDE), MultipleOf(MULTIPLE)] = 320
    """Pixels. At 64 the top level is made from one cell, where torch gives wrong bf16 gradients."""
    width: Annotated[int, Ge(2 * MULTIPLE), Le(LARGEST_WIDTH), MultipleOf(MULTIPLE)] = 128
    """Channels of the pyramid and the heads. Weights that include a pyramid bring their own width."""
    frozen_stages: Annotated[int, Ge(0), Le(4)] = 2
    """Of the backbone's four. Random weights are never frozen."""
    regions: Count = 64
    """Sampled from each photo to train Faster R-CNN's second stage."""
    augment: bool = True
    optimiser: Literal["adamw", "sgd"] = "adamw"
    batch: Count = 4
    steps: Count = 1500
    rate: Positive = 4e-4
    backbone_factor: Positive = 0.1
    """A pretrained backbone's rate, as a multiple of `rate`."""
    weight_decay: Weight = 0.05
    warm_up_steps: Whole = 100
    warm_up_factor: Share = 0.001
    decay_after: Count | Literal["auto"] = "auto"
    """A step. `auto` is four fifths of the way."""
    decay_factor: Share = 0.1
    validate_every: Count = 150
    score_threshold: Share | Literal["auto"] = "auto"
    """`auto` gives the best F1 on the validation photos."""
    nms_threshold: Share = 0.5
    bf16: bool = True
    """In training, on hardware that has instructions for it."""
    seed: Annotated[int, Ge(0), Le(2**32)] = 0

    def rate_factor(self, done: int) -> float:
        """The multiple of `rate` for the step that follows `done` steps."""
        warmth = min(done / self.warm_up_steps, 1) if self.warm_up_steps else 1
        last_full_step = _LATE_DECAY * self.steps if self.decay_after == "auto" else self.decay_after
        return (self.warm_up_factor * (1 - warmth) + warmth) * (self.decay_factor if done >= last_full_step else 1)


PAPER = PublishedSettings(
    optimiser="sgd",
    steps=3500,
    rate=0.001,
    decay_after=1000,
    validate_every=20,
    score_threshold=0.5,
    # The paper leaves the rest unsaid, so they are what is usual for these networks.
    side=800,
    width=256,
    frozen_stages=1,
    regions=512,
    backbone_factor=1,
    weight_decay=1e-4,
)
