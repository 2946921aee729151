"""What the report draws from the inside of one fold."""

from dataclasses import dataclass

import numpy as np

from pestscout.arrays import Flags, Floats, Integers
from pestscout.examples import Examples
from pestscout.guide import Species
from pestscout.methods.gazsl import Gazsl
from pestscout.methods.generative import Generative
from pestscout.naming import Namer
from pestscout.novelty.scorer import Scorer

# More colours than this cannot be told apart.
_SPECIES_DRAWN, _POINTS_EACH = 10, 60


@dataclass(frozen=True)
class Cloud:
    """Real and generated features of unseen species."""

    features: Floats
    labels: Integers
    is_real: Flags


@dataclass(frozen=True)
class VisualErrors:
    seen: Floats
    unseen: Floats
    thresholds: Floats


@dataclass(frozen=True)
class Exhibits:
    species: tuple[Species, ...]
    is_unseen: Flags
    cloud: Cloud | None
    errors: VisualErrors | None


def gather_exhibits(tested: Examples, is_unseen: Flags, scorer: Scorer, namer: Namer | None) -> Exhibits:
    errors = None
    if namer and namer.scorer.gate:
        values, of_unseen = namer.scorer(tested.embeddings)[1], is_unseen[tested.labels]
        errors = VisualErrors(values[~of_unseen], values[of_unseen], namer.calibration.gate[:2])
    return Exhibits(tested.species, is_unseen, _cloud(tested, is_unseen, scorer), errors)


def _cloud(tested: Examples, is_unseen: Flags, scorer: Scorer) -> Cloud | None:
    method = scorer.method
    if not isinstance(method, Generative | Gazsl):
        return None
    sampled = method.sampled if isinstance(method, Generative) else np.arange(len(method.samples))
    drawn = np.flatnonzero(is_unseen[sampled])[:_SPECIES_DRAWN]
    made = method.samples[drawn, :_POINTS_EACH]
    if not made.size:
        return None
    real = tested.rows(np.isin(tested.labels, sampled[drawn])).at_most(_POINTS_EACH)
    features = np.vstack([method.features(scorer.vectors(real.embeddings)), *made])
    labels = np.concatenate([real.labels, np.repeat(sampled[drawn], made.shape[1])])
    return Cloud(features, labels, np.arange(len(labels)) < len(real.labels))
