"""From raw scores to verdicts, with numbers that were fitted beforehand."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pestscout.arrays import Flags, Floats, Integers, log_sum_exp

STRANGER_SHARE = 0.05
"""Confidence is calibrated for a stream in which this share of specimens is of none of the model's species."""
SHORTLIST_COVERAGE = 0.9
LONGEST_SHORTLIST = 10
# Log-odds. A wider lead over the runners-up says nothing more, and a lone candidate's would be infinite.
_WIDEST_LEAD = 8.0
# In log-odds too: more than any lead, but finite, so that `--only` can still ask for the other side.
_SHUT = 1e6
OPEN_GATE = np.array([-np.inf, np.inf, 0])


class Verdicts(NamedTuple):
    guesses: Integers
    confidences: Floats
    named: Flags
    chances: Floats
    """(specimens, species), supposing that each is of one of the allowed species."""


@dataclass(frozen=True)
class Calibration:
    score_scale: Floats
    """The mean and spread of raw scores."""
    choice: Floats
    """(2, 3): a slope and a bias for each term of `evidence_terms`, which put all species' scores on one scale."""
    sureness: Floats
    """(2, 9): logistic weights on `sureness_terms`, for "it is one of the species" and "if so, the guess is right"."""
    thresholds: Floats
    """The claim from which a guess is named: for species known from photos, and from traits."""
    gate: Floats = field(default_factory=OPEN_GATE.copy)
    """The lower and the upper threshold, and whether there is a ramp between them: see `gate_shifts`."""
    listed: Floats = field(default_factory=lambda: np.array([1 - SHORTLIST_COVERAGE]))
    """The chance from which a species is on the short list."""

    def judge(
        self,
        scores: Floats,
        photo_counts: Integers,
        allowed: Flags | None = None,
        errors: Floats | None = None,
        odds: Floats | float = 1.0,
    ) -> Verdicts:
        """Species that are not `allowed` are never guessed, but a specimen that is plainly one of them is unknown."""
        guesses, terms, chances = self.guess(scores, photo_counts, allowed, errors, odds)
        confidences, claims = self.weigh(terms)
        from_traits = (photo_counts[guesses] == 0).astype(int)
        return Verdicts(guesses, confidences, claims >= self.thresholds[from_traits], chances)

    def shortlist(self, guess: int, chances: Floats) -> list[int]:
        likely = np.flatnonzero(chances >= self.listed[0])
        likeliest = likely[np.argsort(-chances[likely], kind="stable")[:LONGEST_SHORTLIST]].tolist()
        return [guess, *(index for index in likeliest if index != guess)][:LONGEST_SHORTLIST]

    def weigh(self, terms: Floats) -> tuple[Floats, Floats]:
        """Each guess's confidence, and its claim to a name.

        Confidence is a product, so that no score, however high, makes up for a narrow lead over a look-alike.
        The claim is the chance of not being a stranger, lowered only when the guess would be worse than a toss-up.
        """
        familiar, right = np.exp(-np.logaddexp(0, -self.sureness @ terms.T))
        return familiar * right, familiar * np.minimum(2 * right, 1)

    def standardise(self, scores: Floats) -> Floats:
        return np.asarray((scores - self.score_scale[0]) / self.score_scale[1])

    def logits(self, scores: Floats, photo_counts: Integers) -> Floats:
        return choice_logits(self.choice, self.standardise(scores), evidence_terms(photo_counts))

    def guess(
        self,
        scores: Floats,
        photo_counts: Integers,
        allowed: Flags | None = None,
        errors: Floats | None = None,
        odds: Floats | float = 1.0,
    ) -> tuple[Integers, Floats, Floats]:
        """Each specimen's best guess, the terms that say how sure it is, and each species' chance."""
        allowed = np.ones(len(photo_counts), dtype=bool) if allowed is None else allowed
        logits = self.logits(scores, photo_counts) + np.log(odds)
        scores, evidence = self.standardise(scores), evidence_terms(photo_counts)
        shifts = 0 if errors is None else gate_shifts(self.gate, errors)[:, None] * (photo_counts == 0)
        # The lead is taken without the gate's say, so confidence falls where the gate and the method disagree.
        guesses = np.where(allowed, logits + shifts, -np.inf).argmax(axis=1)
        among_allowed = np.where(allowed, logits, -np.inf)
        chances = np.exp(among_allowed - log_sum_exp(among_allowed)[:, None])
        if not allowed.all():
            logits[:, ~allowed] += np.log(min(STRANGER_SHARE * allowed.sum() / (~allowed).sum(), 1))
        chosen = np.arange(len(scores)), guesses
        best = logits[chosen]
        logits[chosen] = -np.inf
        leads = np.minimum(best - log_sum_exp(logits), _WIDEST_LEAD)
        return guesses, sureness_terms(leads, scores[chosen], evidence[guesses]), chances


CLIP_CALIBRATION = Calibration(
    score_scale=np.array([0.2, 0.01]),
    choice=np.array([[1.0, 0, 0], [0, 0, 0]]),
    sureness=np.array([[0, 0, 0, 0, 0, 0, 0.5, 0, 0], [0, 0, 0, 1.0, 0, 0, 0, 0, 0]]),
    thresholds=np.full(2, 0.75),
)
"""For want of photos to rehearse on: CLIP's softmax of 100 times the cosine, and even odds of a stranger at 0.2."""


def gate_shifts(gate: Floats, errors: Floats) -> Floats:
    """What each visual error adds to the log-odds of the species without photos.

    Up to the lower threshold they are shut out, and above the upper all others are. In between the paper adds nothing;
    a ramp adds the log-odds of the error's place between the two.
    """
    lower, upper, has_ramp = gate
    shifts, between = np.where(errors > lower, _SHUT, -_SHUT), (errors > lower) & (errors < upper)
    shifts[between] = np.log((errors[between] - lower) / (upper - errors[between])) if has_ramp else 0
    return shifts


def evidence_terms(photo_counts: Integers) -> Floats:
    """(species, 3): a constant, whether it is known from traits alone, and how noisy the mean of its photos is."""
    photographed = photo_counts > 0
    return np.stack([np.ones(len(photo_counts)), ~photographed, photographed / np.maximum(photo_counts, 1)], axis=1)


def choice_logits(choice: Floats, scores: Floats, evidence: Floats) -> Floats:
    slopes, biases = choice @ evidence.T
    return np.asarray(scores * slopes + biases)


def sureness_terms(leads: Floats, scores: Floats, evidence: Floats) -> Floats:
    """(specimens, 9): a constant, the guess's lead and its score, each times each evidence term."""
    return np.hstack([evidence, leads[:, None] * evidence, scores[:, None] * evidence])
