"""VSA-WGAN (Li et al. 2024), and the two GANs that it builds on. They differ only in what guides the generator."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from pestscout.methods.generative import Generative, GenerativeSettings
from pestscout.methods.options import AS_PUBLISHED
from pestscout.settings import Count, Positive, Size, Weight

if TYPE_CHECKING:
    from pestscout.methods.networks.wgan import Wgan


@dataclass(frozen=True, kw_only=True)
class WganSettings(GenerativeSettings):
    critic_steps: Size = 5
    penalty: Weight = 10.0
    contrast: bool = True
    contrast_weight: Weight = 0.1
    embedding: Size = 64
    projection: Size = 64
    instance_temperature: Positive = 0.1
    class_temperature: Positive = 1.0
    classify_embedding: bool = False
    alignment: bool = True
    alignment_weight: Weight = 1.0
    alignment_temperature: Positive = 0.1
    alignment_steps: Count = 200
    own_negatives: bool = False
    """Count rows of one species as each other's negatives in the alignment, as the paper's formula does."""
    classification_weight: Weight = 0.0


_DEFAULT = WganSettings()
_PAPER = WganSettings(
    **AS_PUBLISHED,
    hidden=4096,
    batch=256,
    rate=1e-5,
    epochs=1000,
    noise=0,
    contrast_weight=0.001,
    embedding=2048,
    projection=512,
    classify_embedding=True,
    alignment_weight=1.0,
    alignment_steps=1000,
    own_negatives=True,
    even_classes=False,
    classifier_rate=1e-3,
    classifier="softmax",
    classifier_epochs=100,
)


class VsaWgan(Generative):
    """A WGAN-GP from traits to features, guided by a contrastive and an alignment loss.

    Where the paper is silent or at odds with itself: the critic has no sigmoid; the contrastive module, its weight and
    the critic's schedule follow CE-GZSL's code, but the module learns once a generator step; the alignment has
    temperature 0.1 and is trained first, at the classifier's rate.
    """

    presets: ClassVar = {"default": _DEFAULT, "paper": _PAPER}

    @staticmethod
    def learner() -> "type[Wgan]":
        from pestscout.methods.networks.wgan import Wgan

        return Wgan


class CeGzsl(VsaWgan):
    """Han et al. 2021: the contrastive loss alone."""

    presets: ClassVar = {
        "default": replace(_DEFAULT, alignment=False),
        "paper": replace(_PAPER, alignment=False, rate=1e-4),
    }


class FClswgan(VsaWgan):
    """Xian et al. 2018: a softmax that was trained on real features must recognise the generated ones."""

    presets: ClassVar = {
        "default": replace(_DEFAULT, contrast=False, alignment=False, classification_weight=0.1),
        "paper": replace(
            _PAPER,
            contrast=False,
            alignment=False,
            classification_weight=0.01,
            batch=64,
            rate=1e-4,
            epochs=56,
            generated=300,
        ),
    }
