"""Direct attribute prediction (Lampert et al. 2009): a classifier a trait, and the product of their chances."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pestscout.arrays import Floats
from pestscout.examples import Examples
from pestscout.methods.dense import apply
from pestscout.methods.lessons import Lessons, Space
from pestscout.methods.minimising import minimise
from pestscout.methods.options import LinearSettings
from pestscout.settings import Positive


@dataclass(frozen=True, kw_only=True)
class DapSettings(LinearSettings):
    ridge: Positive = 0.1


@dataclass(frozen=True)
class Dap(Space):
    """A species has a trait if its value is above the seen species' mean.

    Logistic regression stands for the paper's χ² SVM with Platt scaling, whose kernel is meant for histograms.
    """

    reader: Floats
    """A layer from features to each trait's log-odds."""
    signatures: Floats
    """(candidates, traits), 0 or 1."""
    priors: Floats
    """The log-odds of each trait among the seen species."""

    presets: ClassVar = {"default": DapSettings(), "paper": DapSettings(space="centred", ridge=1e-3, balance=False)}

    @classmethod
    def fit(cls, examples: Examples, settings: DapSettings) -> Self:
        from scipy.special import expit, logit

        lessons = Lessons.of(examples, settings)
        signatures = (lessons.traits > lessons.traits[lessons.seen].mean(axis=0)).astype(np.float32)
        priors = logit((signatures[lessons.seen].sum(axis=0) + 0.5) / (len(lessons.seen) + 1))
        inputs = np.pad(lessons.features, ((0, 0), (0, 1)), constant_values=1)
        targets = signatures[lessons.seen][lessons.classes]

        def loss(weights: Floats) -> tuple[float, Floats]:
            logits = inputs @ weights + priors
            value = (np.logaddexp(0, logits) - targets * logits).sum(dtype=np.float64)
            return float(value) / len(inputs), inputs.T @ (expit(logits) - targets) / len(inputs)

        reader = minimise(loss, (inputs.shape[1], len(priors)), settings.ridge)
        reader[-1] += priors
        return cls(**lessons.space.arrays(), reader=reader, signatures=signatures[: examples.candidates], priors=priors)

    def score(self, embeddings: Floats) -> Floats:
        """Σ log(p(trait's value | photo) / p(trait's value))"""
        logits = apply(self.reader, self.features(embeddings))
        if_absent = (np.logaddexp(0, self.priors) - np.logaddexp(0, logits)).sum(axis=1, keepdims=True)
        return np.asarray((logits - self.priors) @ self.signatures.T + if_absent)
