"""Sharing out `--preset` and `--set` among the methods and the detector of a run."""

from collections.abc import Mapping, Sequence
from typing import get_args

from pestscout.defaults import Preset
from pestscout.detectors import DetectorChoice
from pestscout.errors import PestscoutError, look_up
from pestscout.methods import MethodChoice
from pestscout.settings import under


def choose(
    methods: Sequence[str], detector: str, preset: str, changes: Mapping[str, object]
) -> tuple[list[MethodChoice], DetectorChoice]:
    """A setting goes to every method that has it, and `detector.NAME` to the detector."""
    look_up("preset", preset, dict.fromkeys(get_args(Preset)))
    if not methods:
        raise PestscoutError("give at least one method")
    own = {name: value for name, value in changes.items() if not name.startswith("detector.")}
    offered = {method: MethodChoice.of(method).settings.flat() for method in methods}
    for name in own:
        look_up("setting", name, {key: None for each in offered.values() for key in each})
    choices = [
        MethodChoice.of(method, preset, {name: value for name, value in own.items() if name in offered[method]})
        for method in offered
    ]
    return choices, DetectorChoice.of(detector, preset, under("detector", changes))
