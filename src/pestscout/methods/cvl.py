"""CVL (He and Peng 2017): a vision stream and a language stream, on the photo and on the located object.

Departures: the encoder is frozen unless it is fine-tuned beforehand, so the vision stream is a softmax on its features.
Sentences belong to a species, as in the paper's expectations, and are not paired with their own photo. The paper
scores unseen species by language alone; here, where a species lacks one stream, the other stands in for it.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from pestscout.arrays import Flags, Floats, Integers, Pixels, half_rounded
from pestscout.examples import Examples
from pestscout.methods.cvl_settings import MOST_CHARACTERS, CvlSettings
from pestscout.methods.language_stream import fit_language, likeness, mean_view
from pestscout.methods.lessons import Lessons, Space, is_for_validation
from pestscout.methods.minimising import minimise
from pestscout.semantics.sentences import sentences_of

PAPER_BETA = 3.0
BETAS = (0.125, 0.25, 0.5, 1.0, 2.0, PAPER_BETA, 5.0, 8.0)
_SHARPNESSES = np.geomspace(0.25, 8, 16)
_SENTENCES_SHOWN = 3


@dataclass(frozen=True)
class Cvl(Space):
    vision: Floats
    """(candidates, features)"""
    language: Floats
    """The same, from a species' mean sentence; zero for one that `pulls` scores."""
    anchors: Floats
    """(training specimens, features)"""
    pulls: Floats
    """(anchors, candidates)"""
    beta: Floats
    """(1,)"""
    sentence_vectors: Floats
    sentence_text: Pixels
    """Some sentences of each candidate, as lines of UTF-8."""

    presets: ClassVar = {
        "default": CvlSettings(),
        "paper": CvlSettings(
            beta=PAPER_BETA,
            text_ridge=0,
            loss="hinge",
            drawn=1,
            anneal=False,
            window=MOST_CHARACTERS,
            letter_width=70,
            filters=512,
            hidden=256,
            rate=7e-4,
            momentum=0.0,  # Adam is then RMSprop.
            epochs=200,
            balance=False,
        ),
    }

    @classmethod
    def fit(cls, examples: Examples, settings: CvlSettings) -> Self:
        settings = cls.settled(examples, settings)
        lessons, has_photos, answers = _lessons(examples, settings), examples.photo_counts > 0, examples.candidates
        vision = np.zeros((len(has_photos), lessons.features.shape[1]), np.float32)
        vision[has_photos] = fit_vision(lessons.features, lessons.classes, settings.vision_ridge)
        language = fit_language(examples, lessons, vision, settings)
        vision[~has_photos] = language.directions[~has_photos]
        return cls(
            **lessons.space.arrays(),
            vision=half_rounded(vision[:answers]),
            language=half_rounded(language.directions[:answers]),
            anchors=language.anchors,
            pulls=half_rounded(language.pulls[:, :answers]),
            beta=np.array([settings.beta], np.float32),
            sentence_vectors=half_rounded(language.sentence_vectors),
            sentence_text=np.frombuffer("\n".join(language.sentences).encode(errors="replace"), np.uint8),
        )

    @classmethod
    def settled(cls, examples: Examples, settings: CvlSettings) -> CvlSettings:
        """With the β that does best on a fifth of each species' photos, when both streams are fitted without them."""
        if settings.beta != "validation":
            return settings
        as_published = replace(settings, beta=PAPER_BETA)
        held_out = is_for_validation(examples)
        if not held_out.any():
            return as_published
        seen = np.flatnonzero(examples.photo_counts)
        probes = examples.rows(held_out).only(seen)
        streams = cls.fit(examples.rows(~held_out).only(seen), as_published).streams(probes.embeddings)
        return replace(settings, beta=best_beta(*streams, probes.labels))

    @staticmethod
    def can_learn(examples: Examples) -> Flags:
        """For each species: it has photos, or it has sentences and two photographed species show what words mean."""
        has_photos, has_words = examples.photo_counts > 0, np.array([bool(own) for own in sentences_of(examples)], bool)
        return np.asarray(has_photos | has_words & (np.count_nonzero(has_photos & has_words) > 1))

    def streams(self, embeddings: Floats) -> tuple[Floats, Floats]:
        """The vision and the language scores."""
        features = mean_view(self, embeddings)
        return features @ self.vision.T, features @ self.language.T + likeness(features, self.anchors) @ self.pulls

    def score(self, embeddings: Floats) -> Floats:
        vision, language = self.streams(embeddings)
        return np.asarray(vision + self.beta * language)

    def best_sentences(self, embedding: Floats, count: int = _SENTENCES_SHOWN) -> tuple[str, ...]:
        """Of any species, the best match first."""
        sentences = self.sentence_text.tobytes().decode(errors="replace").split("\n")
        matches = self.sentence_vectors @ mean_view(self, embedding[None])[0]
        return tuple(sentences[row] for row in np.argsort(-matches, kind="stable")[:count])


def fit_vision(features: Floats, classes: Integers, ridge: float) -> Floats:
    """(classes, features): a softmax in which each class counts alike."""
    from scipy.special import log_softmax

    counts, own = np.bincount(classes), (np.arange(len(classes)), classes)
    shares = (1 / (len(counts) * counts[classes])).astype(np.float32)

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(features @ weights.T, axis=1)
        errors = np.exp(log_chances)
        errors[own] -= 1
        return -float(shares @ log_chances[own]), (errors * shares[:, None]).T @ features

    return minimise(loss, (len(counts), features.shape[1]), ridge)


def best_beta(vision: Floats, language: Floats, truth: Integers) -> float:
    """By log-loss, each β at its own best temperature: a count of errors is too coarse to choose by."""
    from scipy.special import log_softmax

    def loss(beta: float) -> float:
        fused = (vision + beta * language) / (1 + beta)
        return min(-float(log_softmax(fused * each, axis=1)[range(len(truth)), truth].mean()) for each in _SHARPNESSES)

    return min(BETAS, key=loss)


def _lessons(examples: Examples, settings: CvlSettings) -> Lessons:
    """Each view is a specimen. Columns count by how well they part the species, which weighs the encoder's depths."""
    views = examples.rows(np.repeat(np.arange(len(examples.labels)), settings.views))
    embeddings = examples.embeddings.reshape(len(views.labels), -1)
    groups = [embeddings[views.labels == label].astype(np.float64) for label in np.unique(views.labels)]
    between = np.var([group.mean(axis=0) for group in groups], axis=0)
    within = np.mean([group.var(axis=0) for group in groups], axis=0)
    between, within = ((each + 1e-12) / (each.mean() + 1e-12) + 0.1 for each in (between, within))
    weights = half_rounded(np.sqrt(between / within))
    lessons = Lessons.of(replace(views, embeddings=embeddings * weights), settings)
    space = replace(lessons.space, origin=lessons.space.origin / weights, scale=lessons.space.scale * weights)
    return replace(lessons, space=space)
