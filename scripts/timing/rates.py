"""Many photos through each interface, against the network of BioCLIP."""

import time
from collections.abc import Sequence
from pathlib import Path
from statistics import harmonic_mean

from timing.clock import Cost, apart, command, seconds, show
from timing.inputs import Inputs

_BASELINE_PHOTOS, _BASELINE_BATCH = 40, 10
_UPLOADED = 100


def baseline_rate(photos: Sequence[Path]) -> float:
    """Photos a second through ViT-B/16 in float32, once it is loaded and warm."""
    import timm
    import torch
    from PIL import Image

    model = timm.create_model("vit_base_patch16_clip_224", pretrained=False).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    sample = photos[:: len(photos) // _BASELINE_PHOTOS + 1]
    with torch.inference_mode():
        model(torch.zeros(_BASELINE_BATCH, 3, 224, 224))
        start = time.perf_counter()
        for first in range(0, len(sample), _BASELINE_BATCH):
            model(torch.stack([prepare(Image.open(path).convert("RGB")) for path in sample[first:][:_BASELINE_BATCH]]))
    return len(sample) / (time.perf_counter() - start)


def through_python(photos: Sequence[Path], whole: bool) -> Cost:
    import pestscout

    model = pestscout.load()
    model.identify(photos[0], whole=whole)
    return Cost(seconds(lambda: model.identify(photos, whole=whole)))


def through_http(photos: Sequence[Path], survey: Path) -> Cost:
    from timing.web import serving

    files = [("files", (photo.name, photo.read_bytes())) for photo in photos]
    with serving(survey) as client:
        return Cost(seconds(lambda: client.post("photos", files=files, data={"wait": True}).raise_for_status()))


def measure(inputs: Inputs) -> None:
    sets = {"640 px": inputs.field_photos(), "224 px": inputs.thumbnails(), "12 MP": apart(inputs.phone_photos)}
    for size, photos in sets.items():
        before, runs = apart(baseline_rate, photos), {}

        def identify(some: list[Path], *options: str) -> tuple[int, Cost]:
            folder = inputs.folder_of("photos", some)
            return len(some), command("identify", folder, *options, "-o", inputs.scratch / "results.csv")

        runs["identify --whole"] = identify(photos, "--whole")
        if size != "224 px":
            runs["identify"] = identify(photos if size == "640 px" else photos[:_UPLOADED])
        if size == "640 px":
            some = photos[:: len(photos) // _UPLOADED]
            runs["Model.identify, whole, warm"] = len(photos), apart(through_python, photos, True)
            runs["Model.identify, warm"] = len(some), apart(through_python, some, False)
            runs["POST /api/photos, warm"] = len(some), apart(through_http, some, inputs.scratch / "uploads.sqlite")
        after = apart(baseline_rate, photos)  # A shared machine's speed drifts.
        print(f"  {size}: the baseline does {before:.2f} photos a second before and {after:.2f} after")
        for name, (count, cost) in runs.items():
            rate = count / cost.seconds
            show(f"{name}, {count} photos", cost, f"{rate:.1f} a second, {rate / harmonic_mean([before, after]):.1f}×")
