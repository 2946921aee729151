"""One photo, cold and warm, as whole processes."""

from statistics import median_low

from timing.clock import command, show
from timing.inputs import Inputs

_REPEATS = 7


def measure(inputs: Inputs) -> None:
    photos = inputs.field_photos()[:_REPEATS]
    show("first start, which compiles", command("identify", photos[0]))
    show(f"one photo, median of {_REPEATS}", median_low(command("identify", photo) for photo in photos))
    show("the same, --whole", median_low(command("identify", photo, "--whole") for photo in photos))
    show("--help", median_low(command("--help") for _ in photos))
    show("species", median_low(command("species") for _ in photos))
