"""The two modules that VSA-WGAN adds to its GAN: contrast, after CE-GZSL, and visual-semantic alignment."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pestscout.methods.dense import LEAK
from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.layers import Comparator, Dense, Perceptron
from pestscout.methods.wgan import WganSettings

# Leaves a pair out of a softmax. Infinity would give NaN where a row has no other pair.
_LEFT_OUT = -1e4


class Contrast(nn.Module):
    def __init__(self, bench: Bench, settings: WganSettings) -> None:
        super().__init__()
        self.project = Perceptron(bench, bench.width, settings.embedding, settings.projection, leak=0)
        self.compare = Comparator(bench, settings.embedding, bench.traits, settings.embedding, LEAK)
        self.bench, self.settings = bench, settings

    def forward(self, features: Tensor, classes: Tensor, real: tuple[Tensor, Tensor] | None = None) -> Tensor:
        """Instance level plus class level. Generated features are contrasted with a `real` batch too."""
        embedded = self.project.hidden(features)
        logits = self.compare(embedded, self.bench.seen_vectors) / self.settings.class_temperature
        class_loss, projected = functional.cross_entropy(logits, classes), self.project.second(embedded)
        if real:
            with torch.no_grad():
                anchors = self.project(real[0])
            projected, classes = torch.cat([projected, anchors]), torch.cat([classes, real[1]])
        return class_loss + instance_loss(projected, classes, self.settings.instance_temperature)


class Alignment(nn.Module):
    def __init__(self, bench: Bench, settings: WganSettings) -> None:
        super().__init__()
        self.visual = Dense(bench, bench.width, settings.projection)
        self.semantic = Dense(bench, bench.traits, settings.projection)
        self.bench, self.settings = bench, settings

    def forward(self, features: Tensor, classes: Tensor) -> Tensor:
        settings, semantic = self.settings, self.semantic(self.bench.seen_vectors)
        return alignment_loss(
            self.visual(features), semantic, classes, settings.alignment_temperature, settings.own_negatives
        )


def instance_loss(projected: Tensor, classes: Tensor, temperature: float) -> Tensor:
    """The mean over pairs of one class of -log(e^pair / (e^pair + Σ e^negative))."""
    similarities = _cosines(projected, projected) / temperature
    same = classes[:, None] == classes
    negatives = similarities.masked_fill(same, _LEFT_OUT).logsumexp(dim=1, keepdim=True)
    pairs = same & ~_diagonal(classes)
    return (functional.softplus(negatives - similarities) * pairs).sum() / pairs.sum().clamp(min=1)


def alignment_loss(
    visual: Tensor, semantic: Tensor, classes: Tensor, temperature: float, own_negatives: bool
) -> Tensor:
    """Cross-entropy both ways between each row and its class's row of `semantic`, over the batch's pairs."""
    logits = (_cosines(visual, semantic) / temperature).index_select(1, classes)
    if not own_negatives:
        logits = logits.masked_fill((classes[:, None] == classes) & ~_diagonal(classes), _LEFT_OUT)
    return (logits.logsumexp(dim=1) + logits.logsumexp(dim=0) - 2 * logits.diagonal()).mean()


def _cosines(first: Tensor, second: Tensor) -> Tensor:
    return (functional.normalize(first) @ functional.normalize(second).T).float()


def _diagonal(classes: Tensor) -> Tensor:
    return torch.eye(len(classes), dtype=torch.bool, device=classes.device)
