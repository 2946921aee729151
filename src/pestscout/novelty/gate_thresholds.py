"""Choosing the gate's thresholds from what it did in rehearsal."""

from collections.abc import Sequence

import numpy as np

from pestscout.arrays import Floats
from pestscout.novelty.calibration import OPEN_GATE, Calibration
from pestscout.novelty.rehearsal import LineUp

_LEVELS = 40


def fit_thresholds(calibration: Calibration, line_ups: Sequence[LineUp], count: int) -> Floats:
    """The one or two errors that give the best H. With one, the lower and the upper are the same."""
    rows = []
    for each in line_ups:
        logits, is_unseen, known = (
            calibration.logits(each.scores, each.photo_counts),
            each.photo_counts == 0,
            each.truth >= 0,
        )
        if is_unseen.any() and not is_unseen.all():
            searches = (np.where(searched, logits, -np.inf) for searched in (~is_unseen, True, is_unseen))
            right = [search.argmax(axis=1) == each.truth for search in searches]
            rows.append(np.stack([each.errors, each.weights, is_unseen[each.truth], *right])[:, known])
    if not rows:
        return OPEN_GATE
    errors, weights, unseen, *right = np.hstack(rows)
    levels = np.concatenate([[-np.inf], np.quantile(errors, np.arange(1, _LEVELS) / _LEVELS), [np.inf]])
    below = errors <= levels[:, None]

    def accuracies(group: Floats) -> Floats:
        """(lower, upper)"""
        among_seen, among_all, among_unseen = (np.array(right) * group / max(group.sum(), 1e-12)) @ below.T
        return np.asarray((among_seen - among_all)[:, None] + among_all + among_unseen[-1] - among_unseen)

    u, s = accuracies(weights * unseen), accuracies(weights * (1 - unseen))
    possible = np.eye(len(levels), dtype=bool) if count == 1 else ~np.tri(len(levels), k=-1, dtype=bool)
    merit = np.where(possible, u * s / np.maximum(u + s, 1e-12), -1)
    return levels[list(np.unravel_index(merit.argmax(), merit.shape))]
