"""A conditional variational autoencoder as the generator (Mishra et al. 2018)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pestscout.methods.generative import Generative, GenerativeSettings
from pestscout.methods.options import AS_PUBLISHED, BelowOne
from pestscout.settings import Weight

if TYPE_CHECKING:
    from pestscout.methods.networks.cvae import Vae


@dataclass(frozen=True, kw_only=True)
class CvaeSettings(GenerativeSettings):
    dropout: BelowOne = 0.3
    divergence_weight: Weight = 1.0


class Cvae(Generative):
    """The encoder's two layers are half as wide as the decoder's one. The SVM is trained by gradient descent."""

    presets: ClassVar = {
        "default": CvaeSettings(momentum=0.9),
        "paper": CvaeSettings(
            **AS_PUBLISHED,
            hidden=1024,
            batch=50,
            rate=1e-3,
            momentum=0.9,
            epochs=25,
            noise=100,
            generated=300,
            even_classes=False,
            classifier="svm",
            classifier_rate=1e-3,
            classifier_epochs=100,
        ),
    }

    @staticmethod
    def learner() -> "type[Vae]":
        from pestscout.methods.networks.cvae import Vae

        return Vae
