"""Small specimens in the large photos of `whitefly`, against SAHI-style tiles.

The baseline is torchvision's RetinaNet R50 in float32 on 640 px tiles that overlap by 20%. Its weights are random,
which leaves it no boxes to merge and so only flatters it. Both sides are warm, and both decode the photo.
"""

import time
from itertools import product
from pathlib import Path

import torch
from torchvision.io import ImageReadMode, decode_image
from torchvision.models.detection import retinanet_resnet50_fpn

import pestscout
from pestscout.formats.photos import list_photos
from timing.clock import Cost, command, show
from timing.inputs import Inputs

_TILE, _OVERLAP = 640, 0.2


def baseline_seconds(photo: Path) -> float:
    network = retinanet_resnet50_fpn(weights_backbone=None, min_size=_TILE, max_size=_TILE, score_thresh=1.0).eval()

    def starts(length: int) -> list[int]:
        return [*range(0, length - _TILE, round(_TILE * (1 - _OVERLAP))), max(length - _TILE, 0)]

    with torch.inference_mode():
        network([torch.zeros(3, _TILE, _TILE)])
        start = time.perf_counter()
        pixels = decode_image(str(photo), ImageReadMode.RGB)
        for top, left in product(*map(starts, pixels.shape[1:])):
            network([pixels[:, top : top + _TILE, left : left + _TILE] / 255])
    return time.perf_counter() - start


def measure(inputs: Inputs) -> None:
    """The photos are of one size, so the baseline is timed on the first only."""
    guide, path = inputs.data / "whitefly", inputs.scratch / "whitefly.pestscout"
    show("train", Cost(command("train", guide, "-o", path).seconds))
    model, photos = pestscout.load(path), list_photos(guide / "images" / "test")
    show("baseline", Cost(baseline := baseline_seconds(photos[0])))
    model.identify(photos[0])
    for photo in photos:
        start = time.perf_counter()
        count = sum(finding.status != "none" for finding in model.identify(photo))
        cost = Cost(time.perf_counter() - start)
        show(f"Model.identify, {count} specimens", cost, f"{baseline / cost.seconds:.1f}×")
