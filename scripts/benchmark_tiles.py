"""Time `identify` on large photos against SAHI-style tiles: python scripts/benchmark_tiles.py MODEL PHOTO...

The baseline is torchvision's RetinaNet R50 in float32 on 640 px tiles that overlap by 20%. Its weights are random,
which leaves it no boxes to merge and so only flatters it. Both sides are warm, and both decode the photo.
"""

import sys
import time
from itertools import product
from pathlib import Path

import torch
from torchvision.io import ImageReadMode, decode_image
from torchvision.models.detection import retinanet_resnet50_fpn

import pestscout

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


def main(model_path: str, photos: list[Path]) -> None:
    """The photos are of one size, so the baseline is timed on the first only."""
    model, baseline = pestscout.load(model_path), baseline_seconds(photos[0])
    print(f"baseline: {baseline:.1f} s")
    model.identify(photos[0])
    for photo in photos:
        start = time.perf_counter()
        count = sum(finding.status != "none" for finding in model.identify(photo))
        seconds = time.perf_counter() - start
        print(f"{photo.name:<16}{count:5} specimens {seconds:6.2f} s {baseline / seconds:6.1f}×")


if __name__ == "__main__":
    main(sys.argv[1], [Path(argument) for argument in sys.argv[2:]])
