"""A method's networks in training, and choosing on validation species how long that lasts."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import torch
from sklearn.metrics import average_precision_score
from torch import Tensor

from pestscout.arrays import Flags, Floats, Integers
from pestscout.errors import PestscoutError
from pestscout.examples import Examples
from pestscout.methods.lessons import HELD_OUT_ONE_IN, Lessons, is_for_validation
from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.loop import machine_share, pauses, train
from pestscout.methods.options import NetworkSettings
from pestscout.semantics.traits import is_described

_MOST_PROBES_EACH, _COLLAPSE_PROBES = 20, 64
# A few species give a noisy figure. Within this of the best, the longer training is kept.
_NOISE = 0.02


class Learner(ABC):
    what = "network"

    def __init__(self, bench: Bench, settings: Any) -> None:
        self.bench, self.settings = bench, settings

    @abstractmethod
    def step(self) -> Tensor:
        """See `loop.Step`."""

    @abstractmethod
    def scores(self, features: Tensor) -> Tensor:
        """(features, all species): quick enough to check on during training."""

    def collapse(self) -> str | None:
        """What shows that training has failed, if anything does."""
        scores = self.scores(self.bench.batch(_COLLAPSE_PROBES)[0])
        alike = len(self.bench.lessons.seen) > 1 and not (scores - scores[:, :1]).any()
        return "it gives every species the same score" if alike else None

    @classmethod
    @contextmanager
    def trained(cls, examples: Examples, settings: NetworkSettings) -> Iterator[Self]:
        lessons = Lessons.of(examples, settings)
        with machine_share(settings.is_large):
            learner = cls(Bench(lessons, settings, settings.seed), settings)
            train(learner.bench, learner.step, settings.steps_for(len(lessons.features)), cls.what)
            with torch.no_grad():
                if sign := learner.collapse():
                    raise PestscoutError(f"the {cls.what} collapsed: {sign}; try a lower `rate` or another `seed`")
            yield learner

    @classmethod
    def best_steps(cls, examples: Examples, settings: NetworkSettings) -> int:
        """Train without a fifth of the species and a fifth of the others' photos, until they stop gaining."""
        steps, counts, labels = settings.steps_for(len(examples.labels)), examples.photo_counts, examples.labels
        able = np.random.default_rng(settings.seed).permutation(np.flatnonzero(is_described(examples) & (counts > 0)))
        hidden = np.isin(np.arange(len(counts)), able[: len(able) // HELD_OUT_ONE_IN])
        held_out = hidden[labels] | is_for_validation(examples)
        if not hidden.any():
            return steps
        lessons, probes = Lessons.of(examples.rows(~held_out), settings), examples.rows(held_out)
        probes = probes.at_most(_MOST_PROBES_EACH)
        best, chosen, misses = -np.inf, steps, 0
        with machine_share(settings.is_large):
            learner = cls(Bench(lessons, settings, settings.seed), settings)
            features = learner.bench.tensor(lessons.space.features(probes.embeddings.astype(np.float32)))
            for done in pauses(learner.bench, learner.step, steps, f"{cls.what}, to see how long it should"):
                with torch.no_grad():
                    figure = merit(np.asarray(learner.scores(features).cpu()), probes.labels, hidden, lessons.seen)
                best = max(best, figure)
                chosen, misses = (done, 0) if figure >= best - _NOISE else (chosen, misses + 1)
                if misses == settings.patience:
                    break
        return chosen


def merit(scores: Floats, labels: Integers, hidden: Flags, seen: Integers) -> float:
    """How well each hidden species picks its own specimens out of all, and how well the seen ones are named.

    Neither depends on the bias towards seen species, which calibration removes later.
    """
    leads = np.nan_to_num(scores - scores.max(axis=1, keepdims=True))
    picking = np.mean([average_precision_score(labels == label, leads[:, label]) for label in np.flatnonzero(hidden)])
    right = (seen[scores[:, seen].argmax(axis=1)] == labels)[~hidden[labels]]
    return float(picking + right.sum() / max(len(right), 1)) / 2
