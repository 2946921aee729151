"""Choosing the gate's thresholds from what it did in rehearsal."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from pestscout.arrays import Floats
from pestscout.methods.options import GateSettings
from pestscout.novelty.calibration import OPEN_GATE, Calibration, gate_shifts
from pestscout.novelty.rehearsal import LineUp

LEVELS = np.linspace(-6, 8, 57)
"""In spreads above the usual error. The outer ones part nothing, but set where a ramp lies and how steep it is."""


def fit_thresholds(calibration: Calibration, line_ups: Sequence[LineUp], settings: GateSettings) -> Floats:
    """The `Calibration.gate` that gives the best H. With one threshold, the lower and the upper are the same."""
    rows = []
    for each in line_ups:
        logits, is_unseen = calibration.logits(each.scores, each.photo_counts), each.photo_counts == 0
        if is_unseen.any() and not is_unseen.all():
            seen, unseen = (np.where(searched, logits, -np.inf) for searched in (~is_unseen, is_unseen))
            # Whether it would be right if the gate sent it to its own side.
            right = np.where(is_unseen[each.truth], unseen.argmax(axis=1), seen.argmax(axis=1)) == each.truth
            columns = each.errors, seen.max(axis=1) - unseen.max(axis=1), is_unseen[each.truth], each.weights, right
            rows.append(np.stack(columns)[:, each.truth >= 0])
    if not rows:
        return OPEN_GATE
    errors, leads, of_unseen, weights, right = np.hstack(rows)
    u_shares, s_shares = (
        right * each / max(each.sum(), 1e-12) for each in (weights * of_unseen, weights * (1 - of_unseen))
    )

    def h(gate: Floats) -> float:
        sent_to_unseen = gate_shifts(gate, errors) > leads
        u, s = u_shares @ sent_to_unseen, s_shares @ ~sent_to_unseen
        return float(2 * u * s / max(u + s, 1e-12))

    pairs = [*zip(LEVELS, LEVELS, strict=True), *(combinations(LEVELS, 2) if settings.thresholds == 2 else ())]
    return max((np.array([*pair, settings.ramp]) for pair in pairs), key=h)
