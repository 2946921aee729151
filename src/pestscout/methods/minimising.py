"""Fitting a matrix to a smooth, convex loss."""

from collections.abc import Callable

import numpy as np

from pestscout.arrays import Floats

_MOST_STEPS = 100


def minimise(loss: Callable[[Floats], tuple[float, Floats]], shape: tuple[int, int], ridge: float) -> Floats:
    """The W with the least loss(W) + ridge ‖W‖² / 2. The loss gives its gradient too."""
    from scipy.optimize import minimize

    def objective(flat: Floats) -> tuple[float, Floats]:
        value, gradient = loss(flat.reshape(shape).astype(np.float32))
        return value + ridge * float(flat @ flat) / 2, gradient.ravel() + ridge * flat

    options = {"maxiter": _MOST_STEPS, "ftol": 1e-6}
    best = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options).x
    return np.asarray(best.reshape(shape), dtype=np.float32)
