"""Which weights a training starts from: the best that can be had of those that were asked for."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights, RetinaNet_ResNet50_FPN_Weights

from pestscout.detectors.published.layout import Backbone, Family
from pestscout.detectors.published.settings import PublishedSettings
from pestscout.detectors.published.transfer import Start
from pestscout.errors import ModelError
from pestscout.runtime import weights

logger = logging.getLogger(__name__)

_SMALLER: tuple[Backbone, ...] = ("resnet50", "resnet18")
# Whole detectors are published on ResNet-50 only. TOOD shares RetinaNet's backbone and pyramid.
_COCO_DETECTORS = {
    "faster-rcnn": FasterRCNN_ResNet50_FPN_Weights.COCO_V1.url,
    "retinanet": RetinaNet_ResNet50_FPN_Weights.COCO_V1.url,
    "tood": RetinaNet_ResNet50_FPN_Weights.COCO_V1.url,
}
_COCO_BACKBONES = {"resnet50": "facebook/detr-resnet-50", "resnet101": "facebook/detr-resnet-101"}
_IMAGENET_BACKBONES = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "resnet101": "timm/resnet101.a1h_in1k",
    "resnext50_32x4d": "timm/resnext50_32x4d.a1h_in1k",
    "resnext101_32x8d": "timm/resnext101_32x8d.tv2_in1k",
}
# Several sources may be tried in a row on a network that drops every packet.
_PATIENCE_SECONDS = 10


def choose_start(family: Family, paper_backbone: Backbone, settings: PublishedSettings) -> Start:
    """A backbone that the user named is never swapped for another."""
    backbones = (paper_backbone, *_SMALLER) if settings.backbone == "auto" else (settings.backbone,)
    if settings.weights == "random":
        return Start("random weights", backbones[0], {})
    if settings.weights not in ("coco", "imagenet"):
        return _from_checkpoint(Path(settings.weights).expanduser(), settings)
    for backbone in backbones:
        for origin, fetch in _sources(family, backbone, with_coco=settings.weights == "coco"):
            try:
                path = fetch()
            except ModelError:
                logger.info("Cannot download %s", origin)
                continue
            if backbone != backbones[0]:
                logger.warning("No weights for %s can be downloaded, so the backbone is %s", backbones[0], backbone)
            return Start.of(origin, weights.read_checkpoint(path))
    raise ModelError(
        f"cannot download weights for {' or '.join(backbones)}: check the network, "
        "or set detector.weights to the path of a checkpoint or to 'random'"
    )


def _from_checkpoint(path: Path, settings: PublishedSettings) -> Start:
    if not path.exists():
        raise ModelError(f"there is no checkpoint {path}; detector.weights is a file, 'coco', 'imagenet' or 'random'")
    start = Start.of(f"the checkpoint {path.name}", weights.read_checkpoint(path))
    if settings.backbone not in ("auto", start.backbone):
        raise ModelError(f"{path} holds a {start.backbone}, but detector.backbone is {settings.backbone}")
    return start


def _sources(family: Family, backbone: Backbone, *, with_coco: bool) -> Iterator[tuple[str, Callable[[], Path]]]:
    """Best first: each in words, and how to fetch it."""
    from_hub = partial(weights.download, revision=None, what="the backbone", patience=_PATIENCE_SECONDS)
    if with_coco and backbone == "resnet50":
        url = _COCO_DETECTORS[family]
        yield f"the COCO weights {Path(url).name}", partial(weights.download_checkpoint, url, _PATIENCE_SECONDS)
    if with_coco and (name := _COCO_BACKBONES.get(backbone)):
        yield f"the COCO weights of {name}", partial(from_hub, name)
    yield f"the ImageNet weights of {_IMAGENET_BACKBONES[backbone]}", partial(from_hub, _IMAGENET_BACKBONES[backbone])
