"""The default method against its formula."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power

from pestscout.methods import prototypes, whitening


def test_whitening_is_the_inverse_root_of_the_shrunk_covariance():
    residuals = (np.random.default_rng(0).normal(size=(20, 30)) * np.geomspace(4, 0.2, 30)).astype(np.float32)
    covariance = residuals.T @ residuals / len(residuals)
    floor = whitening.SHRINKAGE * np.trace(covariance) / 30
    literal = fractional_matrix_power(covariance / floor + np.eye(30), -0.5)
    np.testing.assert_allclose(whitening.whiten(np.eye(30), whitening.fit_whitening(residuals)), literal, atol=1e-3)


@given(st.integers(0, 1000))
def test_blend_is_the_posterior_mean_on_the_traits_that_a_species_states(seed):
    rng = np.random.default_rng(seed)
    traits, counts = rng.random((9, 6)), np.array([0, 0, 1, 2, 5, 9, 30, 30, 4])
    traits[1, 3:] = np.nan
    blend = prototypes.blend_weights(traits, counts, 9)
    for pupil in range(9):
        stated = traits[:, ~np.isnan(traits[pupil])]
        points = stated - stated[2:].mean(axis=0)
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        distances = np.square(points[:, None] - points).sum(axis=2)
        prior = np.exp(-prototypes.KERNEL_SHARPNESS * distances / 2) + prototypes.SPECIES_NOISE * np.eye(9)
        observed = prior[2:, 2:] + np.diag(prototypes.PHOTO_NOISE / counts[2:])
        np.testing.assert_allclose(blend[pupil], prior[pupil, 2:] @ np.linalg.inv(observed), atol=1e-9)


def test_a_species_without_traits_rests_on_its_own_photos():
    traits = np.array([[np.nan, np.nan], [1, 0], [0, 1]])
    assert prototypes.blend_weights(traits, np.array([1, 5, 5]), 3)[0].tolist() == [1, 0, 0]


def test_style_shrinks_only_what_own_species_share():
    means, is_own = np.random.default_rng(0).normal(size=(40, 400)).astype(np.float32), np.arange(40) < 6
    assert np.square(whitening.fit_style(means, is_own)).sum() < 0.1
    means[is_own, 0] += 100
    assert np.abs(whitening.whiten(means, whitening.fit_style(means, is_own))[is_own, 0]).max() < 10
