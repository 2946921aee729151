"""`train`, `add` and `evaluate` on the 2,000 photos of `moths`."""

import shutil

from timing.clock import command, show
from timing.inputs import Inputs


def measure(inputs: Inputs) -> None:
    guide, model = inputs.scratch / "moths", inputs.scratch / "moths.pestscout"
    shutil.copytree(inputs.data / "moths", guide, copy_function=shutil.copyfile)
    encoding = command("identify", guide / "photos", "--whole", "-o", inputs.scratch / "results.csv")
    first = command("train", guide, "-o", model)
    show("train", first, f"{first.seconds / encoding.seconds:.2f}× the time of identify --whole")
    show("evaluate, 20 folds, photos cached", command("evaluate", guide))
    newcomer = min((inputs.data / "butterflies" / "photos").iterdir())
    shutil.copytree(newcomer, guide / "photos" / newcomer.name, copy_function=shutil.copyfile)
    show("train again with one more species", command("train", guide, "-o", model))
    ways = {
        "traits": ["--traits", "wings colour green"],
        "a description": ["--describe", "A green moth with tailed wings."],
        "five photos": ["--photos", *map(str, inputs.field_photos()[:5])],
    }
    for name, options in ways.items():
        show(f"add to the built-in model, from {name}", command("add", "new", *options, "-o", model))
