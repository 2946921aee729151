"""PSA: a semantic autoencoder on a score table that a particle swarm has mixed with the traits' correlations."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from pestscout.arrays import Floats, unit_rows
from pestscout.examples import Examples
from pestscout.methods.gaussians import Gaussians, GaussianSettings
from pestscout.methods.lessons import Lessons
from pestscout.methods.sae import Autoencoder
from pestscout.settings import Count, Positive, Size

FACTOR_RANGES = np.array([[1.0, 2.0], [-0.5, 0.15]])
"""Of λ and μ: those in which the paper's swarm ended."""


@dataclass(frozen=True, kw_only=True)
class PsaSettings(GaussianSettings):
    kappa: Positive = 0.1
    swarm: bool = True
    """Without it, λ is 1 and μ is 0."""
    particles: Size = 20
    generations: Count = 20


@dataclass(frozen=True)
class Psa(Gaussians):
    """The paper's update of the table is lost. Ours is λ S + μ S R: each score is scaled, and gains a share of the
    other traits' scores, weighted by their correlation R with its own trait over the seen species.

    The fitness is the paper's. It rewards the table's scale more than its shape, so the swarm often ends in a corner.
    """

    presets: ClassVar = {
        "default": PsaSettings(),
        "paper": PsaSettings(space="centred", kappa=0.2, placing="midway", balance=False),
    }

    @classmethod
    def fit(cls, examples: Examples, settings: PsaSettings) -> Self:
        lessons = Lessons.of(examples, settings)
        autoencoder, terms = Autoencoder(lessons, settings.kappa), table_terms(lessons)
        factors: Floats = np.array([1.0, 0.0])
        if settings.swarm:
            factors = search(lambda swarm: autoencoder.losses(np.tensordot(swarm, terms[:, lessons.seen], 1)), settings)
        table = np.tensordot(factors, terms, 1)
        return cls.around(lessons, autoencoder.weights(table[lessons.seen]).T, table, settings)


def table_terms(lessons: Lessons) -> Floats:
    """(2, species, traits): S and S R, which λ and μ multiply."""
    table = lessons.vectors.astype(np.float64)
    columns = unit_rows((table[lessons.seen] - table[lessons.seen].mean(axis=0)).T)
    correlations = columns @ columns.T
    np.fill_diagonal(correlations, 0)
    # Summed over hundreds of traits, their shares would otherwise swamp the score itself.
    return np.stack([table, table @ correlations / max(np.abs(correlations).sum(axis=0).mean(), 1)])


def search(fitness: Callable[[Floats], Floats], settings: PsaSettings) -> Floats:
    """The λ and μ with the least fitness, which is asked for a whole (particles, 2) swarm at once."""
    from pymoo.algorithms.soo.nonconvex.pso import PSO
    from pymoo.core.problem import Problem
    from pymoo.operators.sampling.rnd import FloatRandomSampling

    problem = Problem(n_var=2, xl=FACTOR_RANGES[:, 0], xu=FACTOR_RANGES[:, 1])
    problem._evaluate = lambda swarm, out, *_, **__: out.update(F=fitness(swarm))
    # The textbook swarm, with Clerc's constants; pymoo's defaults adapt them and mutate the leader.
    swarm = PSO(
        settings.particles, FloatRandomSampling(), w=0.729, c1=1.494, c2=1.494, adaptive=False, pertube_best=False
    )
    return np.asarray(swarm.setup(problem, termination=("n_gen", settings.generations), seed=settings.seed).run().X)
