"""Processor time of each stage, in milliseconds a photo, with one photo at a time."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pestscout
from pestscout import boxes
from pestscout.encoders.crops import crop_specimens
from pestscout.formats.photos import open_photo
from pestscout.judging import Spotted, Viewed
from pestscout.runtime.network import load_network
from pestscout.runtime.workers import one_blas_thread
from timing.inputs import Inputs


def stage_costs(model: pestscout.Model, paths: Sequence[Path], whole: bool, results: Path) -> Counter[str]:
    costs, viewed = Counter[str](), []

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.process_time_ns()
        yield
        costs[name] += time.process_time_ns() - start

    network = load_network(model.encoder.recipe())
    for path in paths:
        with stage("decoding"):
            photo = open_photo(path)
            xyxy = boxes.whole(photo.size)
            crops = crop_specimens(photo, xyxy, model.encoder.side)
        if model.finder and not whole:
            with stage("finding"):
                xyxy = model.finder.find(photo).xyxy
            with stage("cropping"):
                crops = crop_specimens(photo, xyxy, model.encoder.side)
        with stage("encoding"):
            viewed.append(Viewed(str(path), list(map(Spotted, xyxy, (network(crop[None])[0] for crop in crops)))))
    with stage("naming"):
        rows = model.identifier().judge(viewed)
    with stage("writing"):
        pestscout.write_results(results, (row for own in rows for row in own))
    return costs


def measure(inputs: Inputs) -> None:
    model, sets = pestscout.load(), {"640 px": inputs.field_photos()[::8], "12 MP": inputs.phone_photos()[:25]}
    model.identify([paths[0] for paths in sets.values()])
    print(f"  in {load_network(model.encoder.recipe()).precision}")
    for size, paths in sets.items():
        for whole in (True, False):
            with one_blas_thread():
                costs = stage_costs(model, paths, whole, inputs.scratch / "results.csv")
            each = ", ".join(f"{name} {cost / 1e6 / len(paths):.1f}" for name, cost in costs.items())
            print(f"  {size}{', --whole' * whole}: {each}; in all {costs.total() / 1e6 / len(paths):.0f}", flush=True)
