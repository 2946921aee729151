"""The settings of CVL. docs/cvl.md says what each does."""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Le

from pestscout.errors import PestscoutError
from pestscout.methods.options import MethodSettings, Rounds, TrainingSettings
from pestscout.settings import Count, Positive, Size, Weight

CHARACTERS = "characters"
MOST_CHARACTERS = 201


@dataclass(frozen=True, kw_only=True)
class CvlSettings(TrainingSettings, MethodSettings):
    crop: bool = True
    """Whether each embedding is of two views, the photo and the located object."""
    beta: Weight | Literal["validation"] = "validation"
    vision_ridge: Positive = 0.01
    text_encoder: str = CHARACTERS
    """Or a transformers model, by name or as a folder."""
    text_ridge: Weight = 0.3
    """Of the text side's last layer, which is solved anew for the class means. 0 keeps the trained layer."""
    loss: Literal["softmax", "hinge"] = "softmax"
    sentences_each: Count = 1000
    drawn: Size = 2
    """Sentences and views of each species in a batch, whose means stand for its own."""
    anneal: bool = True
    """Let the rate fall to nothing over the second half of training."""
    window: Annotated[int, Ge(8), Le(MOST_CHARACTERS)] = 72
    """Characters of a sentence that a step of training reads."""
    letter_width: Size = 16
    filters: Size = 256
    """Of the second convolution. The first has three quarters as many, and the third half."""
    hidden: Size = 512
    batch: Size = 40
    rate: Positive = 3e-3
    steps: Count = 2000
    rounds: Rounds = 1

    def __post_init__(self) -> None:
        if self.gate.reads_maps:
            raise PestscoutError("cvl cannot be combined with gate.feature_map; the gate can read its embeddings")

    @property
    def views(self) -> int:
        return 1 + self.crop

    @property
    def is_large(self) -> bool:
        """Every character is a row."""
        return True
