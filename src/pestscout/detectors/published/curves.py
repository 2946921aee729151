"""The course of a training, and its plot."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pestscout.formats.atomic import replacing

_SMOOTHED_STEPS = 20


@dataclass
class Curves:
    losses: list[float] = field(default_factory=list)
    """One a step."""
    validations: dict[int, tuple[float, float]] = field(default_factory=dict)
    """mAP and AP50, by the number of steps done."""

    @property
    def best_step(self) -> int:
        """The latest of equals."""
        return max(self.validations, key=lambda step: (self.validations[step][0], step))

    def save(self, folder: Path, name: str) -> None:
        """As NAME-training.png, and the same numbers as NAME-training.csv."""
        with replacing(folder / f"{name}-training.csv") as scratch, scratch.open("w", newline="") as file:
            rows = [(step, loss, *self.validations.get(step, ("", ""))) for step, loss in enumerate(self.losses, 1)]
            csv.writer(file).writerows([("step", "loss", "val_map", "val_ap50"), *rows])
        with replacing(folder / f"{name}-training.png") as scratch:
            self._plot(scratch, name)

    def _plot(self, path: Path, title: str) -> None:
        from matplotlib.figure import Figure  # Not pyplot, which would look for a display.

        figure = Figure(figsize=(10, 4), layout="constrained")
        figure.suptitle(title)
        left, right = figure.subplots(1, 2)
        steps = range(1, len(self.losses) + 1)
        smoothed = [np.mean(self.losses[max(step - _SMOOTHED_STEPS, 0) : step]) for step in steps]
        left.plot(steps, self.losses, color="C0", alpha=0.25)
        left.plot(steps, smoothed, color="C0")
        left.set(xlabel="step", ylabel="training loss", ylim=(0, 1.5 * max(smoothed)))
        right.plot(list(self.validations), list(self.validations.values()), ".-", label=["mAP 0.5:0.95", "AP50"])
        right.axvline(self.best_step, color="grey", linestyle=":", label=f"kept: step {self.best_step}")
        right.set(xlabel="step", ylabel="validation, %", ylim=(0, 100))
        right.legend()
        figure.savefig(path, format="png", dpi=110)
