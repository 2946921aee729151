"""What a checkpoint holds, and copying it into a new detector: all that fits, but for the class layer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from pestscout.detectors.published.layout import Backbone, Family, Layout
from pestscout.errors import ModelError

_FIRST_BLOCK = "layer1.0.conv1.weight"
_BODY, _PYRAMID = "backbone.body.", "backbone.fpn."
# By the first block's channels and the convolutions in the third stage.
_BACKBONES: dict[tuple[int, int], Backbone] = {
    (64, 4): "resnet18",
    (64, 18): "resnet50",
    (64, 69): "resnet101",
    (128, 18): "resnext50_32x4d",
    (256, 69): "resnext101_32x8d",
}
_FAMILIES: dict[str, Family] = {
    "rpn.": "faster-rcnn",
    "head.regression_head.": "retinanet",
    "head.interactive.": "tood",
}
# Faster R-CNN's predictor has a row of scores and a box for each class.
_CLASS_LAYERS = (".cls_logits.", ".box_predictor.")


@dataclass(frozen=True)
class Start:
    origin: str
    """In words, for the log."""
    backbone: Backbone
    tensors: Mapping[str, Tensor]
    """Named as in torchvision's detectors. Empty for random weights."""

    @classmethod
    def of(cls, origin: str, tensors: Mapping[str, Tensor]) -> "Start":
        """From a detector or a classifier, under whatever prefix it was saved with."""
        prefix = next((name.removesuffix(_FIRST_BLOCK) for name in tensors if name.endswith(_FIRST_BLOCK)), "")
        body = _under(prefix, tensors)
        channels = len(body.get(_FIRST_BLOCK, ()))
        depth = sum(".conv" in name for name in body if name.startswith("layer3."))
        if (channels, depth) not in _BACKBONES:
            raise ModelError(f"{origin} holds none of {', '.join(_BACKBONES.values())} under torchvision's names")
        if prefix.endswith(_BODY):
            return cls(origin, _BACKBONES[channels, depth], _under(prefix.removesuffix(_BODY), tensors))
        return cls(origin, _BACKBONES[channels, depth], {_BODY + name: values for name, values in body.items()})

    def layout(self, family: Family, side: int, width: int, classes: int) -> Layout:
        """With this width, unless the weights have their own."""
        prefix, _ = self._shared_with(family)
        if prefix != _BODY:
            width = next(map(len, _under(f"{_PYRAMID}inner_blocks.", self.tensors).values()), width)
        bare_towers = family == "retinanet" and not prefix and "head.regression_head.conv.0.1.bias" not in self.tensors
        try:
            return Layout(family, self.backbone, side, width, classes, group_norm=not bare_towers)
        except ValueError as error:
            raise ModelError(f"{self.origin} does not fit {family}: its pyramid is {width} wide") from error

    def describe(self, family: Family) -> str:
        return f"{self.origin} ({self._shared_with(family)[1]})" if self.tensors else self.origin

    def copy_into(self, module: Any, family: Family) -> None:
        prefix, _ = self._shared_with(family)
        taken = {name: values for name, values in self.tensors.items() if name.startswith(prefix) and _is_kept(name)}
        try:  # Torchvision's modules rename the keys of its older checkpoints as they load.
            missing = module.load_state_dict(taken, strict=False).missing_keys
        except RuntimeError as error:
            raise ModelError(f"{self.origin} does not fit {family}: {str(error).splitlines()[1].strip()}") from error
        if lacking := [name for name in missing if name.startswith(prefix) and _is_kept(name)]:
            raise ModelError(f"{self.origin} does not fit {family}: it lacks {lacking[0]}")

    def _shared_with(self, family: Family) -> tuple[str, str]:
        """The prefix of the tensors that this family can use, and that part in words."""
        own = next((kind for mark, kind in _FAMILIES.items() if _under(mark, self.tensors)), None)
        if own == family:
            return "", "all but the class layer"
        if {own, family} == {"retinanet", "tood"}:
            return "backbone.", "the backbone and the pyramid"
        return _BODY, "the backbone"


def _under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): values for name, values in tensors.items() if name.startswith(prefix)}


def _is_kept(name: str) -> bool:
    # The proposal network's layer of that name tells only specimen from background.
    return name.startswith("rpn.") or not any(layer in name for layer in _CLASS_LAYERS)
