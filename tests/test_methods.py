"""The contract that every method keeps, and the default one against its formula."""

from dataclasses import asdict, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power

from pestscout.formats.model_file import read_model_file, write_model_file
from pestscout.methods import METHODS, prototypes, whitening

COUNTS = [0] * 4 + [1, 3] + [12] * 30


@pytest.fixture(params=METHODS)
def method(request):
    return METHODS[request.param]


@pytest.fixture
def probes(invent):
    return invent([10] * len(COUNTS), seed=1)


class TestContract:
    def test_names_species_from_many_photos_from_few_and_from_traits(self, method, invent, probes):
        scores = method.fit(invent(COUNTS)).score(probes.embeddings)
        unseen = probes.labels < 4
        assert np.mean(scores[unseen, :4].argmax(axis=1) == probes.labels[unseen]) > 0.8
        assert np.mean(scores[~unseen, 4:].argmax(axis=1) + 4 == probes.labels[~unseen]) > 0.9

    def test_same_answer_alone_or_in_a_batch(self, method, invent, probes):
        fitted = method.fit(invent(COUNTS))
        alone = np.vstack([fitted.score(row[None]) for row in probes.embeddings])
        np.testing.assert_allclose(alone, fitted.score(probes.embeddings), atol=1e-5)

    def test_same_examples_give_the_same_fit(self, method, invent, probes):
        first, second = (method.fit(invent(COUNTS)).score(probes.embeddings) for _ in range(2))
        np.testing.assert_array_equal(first, second)

    def test_row_order_does_not_matter(self, method, invent, probes):
        examples = invent(COUNTS)
        shuffled = examples.rows(np.random.default_rng(0).permutation(len(examples.labels)))
        first, second = (method.fit(each).score(probes.embeddings) for each in (examples, shuffled))
        np.testing.assert_allclose(first, second, atol=5e-3)

    def test_knowledge_is_never_scored(self, method, invent, probes):
        assert method.fit(replace(invent(COUNTS), candidates=5)).score(probes.embeddings).shape == (360, 5)

    def test_saves_and_loads_exactly(self, method, invent, probes, tmp_path):
        fitted = method.fit(invent(COUNTS))
        write_model_file(tmp_path / "model", {}, asdict(fitted))
        loaded = method(**read_model_file(tmp_path / "model")[1])
        np.testing.assert_array_equal(loaded.score(probes.embeddings), fitted.score(probes.embeddings))

    @pytest.mark.parametrize("counts", [[1], [5], [1, 1], [0, 1, 1]])
    def test_tiny_guides_give_finite_scores(self, method, invent, probes, counts):
        assert np.isfinite(method.fit(invent(counts)).score(probes.embeddings)).all()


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
