"""The settings that methods share. docs/methods.md says what each does."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from annotated_types import Ge, Le, Lt

from pestscout.errors import PestscoutError
from pestscout.settings import Count, Positive, Settings, Share, Size, Weight, Whole

MOST_ROUNDS = 5
Rounds = Annotated[int, Ge(1), Le(MOST_ROUNDS)]
BelowOne = Annotated[float, Ge(0), Lt(1)]
# In hidden units times rows. Below this, cores do more on a network each than on one together.
_LARGE_LAYER = 2**19


@dataclass(frozen=True, kw_only=True)
class SpaceSettings(Settings):
    space: Literal["whitened", "minmax", "centred"] = "whitened"
    width: Whole = 0
    """Principal components kept of the whitened space; 0 leaves it to the number of species."""


@dataclass(frozen=True, kw_only=True)
class TrainingSettings(SpaceSettings):
    hidden: Size = 256
    batch: Size = 128
    rate: Positive = 1e-3
    momentum: BelowOne = 0.9
    decay: Weight = 0.0
    steps: Count = 500
    epochs: Whole = 0
    """Takes the place of `steps` unless it is 0."""

    def changed(self, changes: Mapping[str, object]) -> Self:
        """Steps that are asked for must not be overruled by a preset's epochs."""
        return super().changed({"epochs": 0, **changes} if "steps" in changes else changes)

    def steps_for(self, rows: int) -> int:
        return self.epochs * -(-rows // self.batch) or self.steps

    @property
    def is_large(self) -> bool:
        return self.hidden * self.batch >= _LARGE_LAYER


@dataclass(frozen=True, kw_only=True)
class GateSettings(TrainingSettings):
    thresholds: Annotated[int, Ge(0), Le(2)] = 0
    """With 0 there is no gate."""
    ramp: bool = True
    """Between two thresholds, let the error tip the odds. The paper searches all species there alike."""
    discriminator: bool = True
    second_encoder: bool = True
    feature_map: bool = False
    """Read the backbone's last feature map where there are photos, and not the embedding."""
    latent: Size = 100
    reconstruction_weight: Weight = 50.0
    latent_weight: Weight = 1.0
    matching_weight: Weight = 1.0
    noise: Weight = 1.0
    """Added to the latents in training, in their own spreads, so that the decoder makes only what it has seen."""
    rate: Positive = 3e-3
    steps: Count = 1000
    momentum: BelowOne = 0.5

    def __post_init__(self) -> None:
        if not (self.discriminator or self.second_encoder):
            raise PestscoutError("the gate needs its discriminator or its second encoder to measure an error")

    @property
    def reads_maps(self) -> bool:
        return bool(self.thresholds and self.feature_map)


@dataclass(frozen=True, kw_only=True)
class MethodSettings(Settings):
    seed: Annotated[int, Ge(0), Lt(2**32)] = 0
    balance: bool = True
    """Put species with and without photos on one scale, on validation species. The papers take the top score."""
    rounds: Rounds = MOST_ROUNDS
    """Of rehearsal. Each fits the method once more."""
    least_named: Share = 0.85
    """However alike strangers look, this share of the specimens of the model's own species gets a name."""
    gate: GateSettings = GateSettings()

    @property
    def is_large(self) -> bool:
        """Whether one fit can keep all cores busy."""
        return False


@dataclass(frozen=True, kw_only=True)
class LinearSettings(SpaceSettings, MethodSettings):
    pass


@dataclass(frozen=True, kw_only=True)
class NetworkSettings(TrainingSettings, MethodSettings):
    patience: Whole = 4
    """Checks on validation species that may pass without a gain before training stops; 0 runs the whole schedule."""
    trait_noise: Weight = 0.6
    """Jitter on the class vectors in training. With few species a network would otherwise learn them by heart."""


AS_PUBLISHED: dict[str, Any] = {"space": "minmax", "trait_noise": 0, "balance": False, "patience": 0, "rounds": 1}
"""What the `paper` presets of all networks have in common."""
