"""VSA-WGAN's step and PSA's search against their literal versions, on random data of the papers' sizes."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace

import literal
import numpy as np
import torch

from pestscout.examples import Examples
from pestscout.guide import Species
from pestscout.methods import psa
from pestscout.methods.lessons import Lessons
from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.loop import accelerated
from pestscout.methods.networks.wgan import Wgan
from pestscout.methods.sae import Autoencoder
from pestscout.methods.wgan import VsaWgan
from timing.inputs import Inputs


def random_examples(species: int, photos: int, width: int, traits: int) -> Examples:
    rng = np.random.default_rng(0)
    kinds = tuple(Species(str(n), traits={str(i): v for i, v in enumerate(rng.random(traits))}) for n in range(species))
    labels = np.repeat(np.arange(species), photos)
    return Examples(kinds, species, rng.random((len(labels), width), np.float32), labels, np.arange(len(labels)))


def median_seconds(*works: Callable[[], object], turns: int) -> list[float]:
    """They take turns, so that a busy spell slows them alike."""

    def seconds(work: Callable[[], object]) -> float:
        start = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return time.perf_counter() - start

    return [statistics.median(each) for each in zip(*(list(map(seconds, works)) for _ in range(turns)), strict=True)]


def time_wgan() -> None:
    settings = replace(VsaWgan.presets["paper"], alignment_steps=1)
    lessons = Lessons.of(random_examples(16, 80, 2048, 65), settings)
    fast, slow = (Wgan(Bench(lessons, settings, 0), settings) for _ in range(2))
    steps = accelerated(fast.bench, fast.step), literal.LiteralWgan(slow).step
    on_gpu = fast.bench.device == "cuda"
    median_seconds(*steps, turns=5 if on_gpu else 1)
    ours, theirs = median_seconds(*steps, turns=101 if on_gpu else 7)
    figures = f"{1e3 * ours:.1f} ms, literal {1e3 * theirs:.1f} ms, {theirs / ours:.1f}×"
    print(f"  vsa-wgan step, {fast.bench.device}: {figures}")


def time_psa() -> None:
    settings = psa.Psa.presets["paper"]
    lessons = Lessons.of(random_examples(6, 96, 542, 11), settings)
    terms, features = psa.table_terms(lessons), lessons.features.T.astype(np.float64)

    def search() -> None:
        autoencoder = Autoencoder(lessons, settings.kappa)
        psa.search(lambda swarm: autoencoder.losses(np.tensordot(swarm, terms, 1)), settings)

    def one_generation() -> None:
        for factors in np.linspace(psa.FACTOR_RANGES[:, 0], psa.FACTOR_RANGES[:, 1], settings.particles):
            literal.autoencoder(features, np.tensordot(factors, terms, 1)[lessons.classes].T, settings.kappa)

    ours, generation = median_seconds(search, one_generation, turns=3)
    theirs = generation * settings.generations
    print(f"  psa search: {1e3 * ours:.0f} ms, literal {theirs:.1f} s (a generation × all), {theirs / ours:.0f}×")


def measure(inputs: Inputs) -> None:
    time_wgan()
    time_psa()
