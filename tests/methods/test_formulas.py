"""Each loss and solver against a slow version of its formula."""

import math
from dataclasses import replace

import literal
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from pestscout.methods import MethodChoice, gaussians, psa
from pestscout.methods.lessons import Lessons, class_means
from pestscout.methods.networks import contrast, cvae, embedders, gazsl, generation
from pestscout.methods.networks.bench import Bench
from pestscout.methods.networks.critic import Critic
from pestscout.methods.networks.layers import Comparator
from pestscout.methods.networks.wgan import Wgan
from pestscout.methods.relative import ranking_loss
from pestscout.methods.sae import Autoencoder

CLASSES = torch.tensor([0, 1, 0, 2, 1, 0, 4])


@pytest.fixture(scope="module")
def examples(invent):
    return invent([0, 0, 20, 15, 20, 25, 20])


@pytest.fixture(scope="module")
def bench_for(examples):
    def bench(name="vsa-wgan", **changes):
        chosen = MethodChoice.of(name, changes=changes).settings
        return Bench(Lessons.of(examples, chosen), chosen, 0)

    return bench


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def cosine(first, second):
    return float(first @ second / first.norm() / second.norm())


@pytest.mark.parametrize("conditions", [0, 3])
def test_the_critics_closed_form_is_autograds_gradient_of_the_penalised_loss(bench_for, conditions):
    bench = bench_for()
    critic = Critic(bench, conditions, 40)
    batch = *bench.normal(2, 9, bench.width), bench.normal(9, conditions), bench.uniform(9, 1), 10.0
    critic.set_gradients(*batch)
    expected = torch.autograd.grad(literal.critic_loss(critic, *batch), list(critic.parameters()))
    for parameter, gradient in zip(critic.parameters(), expected, strict=True):
        torch.testing.assert_close(parameter.grad, gradient, atol=1e-5, rtol=1e-4)


def test_whole_steps_of_vsa_wgan_are_the_literal_ones(bench_for):
    benches = [bench_for(hidden=24, batch=16, alignment_steps=3) for _ in range(2)]
    fast, slow = (Wgan(bench, bench.settings) for bench in benches)
    start, step = fast.generator.layers.second.weight.clone(), literal.LiteralWgan(slow).step
    for _ in range(3):
        assert fast.step().item() == pytest.approx(step().item(), rel=1e-3)
    ends = [each.generator.layers.second.weight for each in (fast, slow)]
    assert (ends[0] - ends[1]).norm() < 0.01 * (ends[0] - start).norm()


def test_the_critics_closed_form_holds_in_bfloat16(bench_for):
    bench = bench_for()
    critic = Critic(bench, 3, 200)
    batch = *bench.normal(2, 64, bench.width), bench.normal(64, 3), bench.uniform(64, 1), 10.0
    with torch.autocast(bench.device, torch.bfloat16):
        critic.set_gradients(*batch)
    expected = torch.autograd.grad(literal.critic_loss(critic, *batch), list(critic.parameters()))
    for parameter, gradient in zip(critic.parameters(), expected, strict=True):
        assert (parameter.grad - gradient).norm() < 0.1 * gradient.norm()


def test_the_comparator_scores_the_pairs_that_it_never_builds(bench_for):
    comparator, features, classes = Comparator(bench_for(), 5, 3, 11, 0.2), normal(7, 5), normal(4, 3)
    torch.testing.assert_close(comparator(features, classes), literal.compare_pairs(comparator, features, classes))


def test_instance_loss():
    rows, terms = normal(7, 5), []
    for i, own in enumerate(CLASSES):
        powers = [math.exp(cosine(rows[i], row) / 0.1) for row in rows]
        negatives = sum(power for power, other in zip(powers, CLASSES, strict=True) if other != own)
        terms += [-math.log(powers[j] / (powers[j] + negatives)) for j in range(7) if j != i and CLASSES[j] == own]
    assert contrast.instance_loss(rows, CLASSES, 0.1).item() == pytest.approx(np.mean(terms), rel=1e-4)


@pytest.mark.parametrize("own_negatives", [True, False])
def test_alignment_loss(own_negatives):
    visual, semantic, total = normal(7, 5), normal(5, 5, seed=1), 0

    def power(i, k):
        return math.exp(cosine(visual[i], semantic[CLASSES[k]]) / 0.2)

    for i in range(7):
        rivals = [k for k in range(7) if own_negatives or k == i or CLASSES[k] != CLASSES[i]]
        total -= math.log(power(i, i) / sum(power(i, k) for k in rivals))
        total -= math.log(power(i, i) / sum(power(k, i) for k in rivals))
    loss = contrast.alignment_loss(visual, semantic, CLASSES, 0.2, own_negatives)
    assert loss.item() == pytest.approx(total / 7, rel=1e-4)


def test_f_clswgan_adds_the_weighted_likelihood_under_a_softmax_of_real_features(bench_for):
    bench = bench_for("f-clswgan", classification_weight=0.3)
    wgan, fake, vectors = Wgan(bench, bench.settings), bench.normal(7, bench.width), bench.seen_vectors[CLASSES]
    assert np.mean(wgan.judge(bench.features).argmax(dim=1).numpy() == bench.lessons.classes) > 0.95
    chances = wgan.judge(fake).softmax(dim=1)[range(7), CLASSES]
    expected = -wgan.critic(fake, vectors).mean() - 0.3 * chances.log().mean()
    torch.testing.assert_close(wgan.generator_loss(fake, fake, CLASSES, vectors), expected)


def test_evidence_loss():
    real, rebuilt, means, log_variances = normal(4, 7, 3)
    posterior, prior = torch.distributions.Normal(means, (log_variances / 2).exp()), torch.distributions.Normal(0, 1)
    each = (real - rebuilt).norm(dim=1) ** 2 + 2 * torch.distributions.kl_divergence(posterior, prior).sum(dim=1)
    torch.testing.assert_close(cvae.evidence_loss(real, rebuilt, means, log_variances, 2), each.mean())


def test_pivot_loss():
    fake, pivots = normal(7, 3), normal(5, 3, seed=1)
    gaps = [(fake[own == CLASSES].mean(dim=0) - pivots[own]).norm() ** 2 for own in CLASSES.unique()]
    torch.testing.assert_close(gazsl.pivot_loss(fake, CLASSES, pivots), torch.stack(gaps).mean())


def test_relation_loss_and_hinge_loss():
    logits, cells = normal(7, 5), [(i, k) for i in range(7) for k in range(5)]
    squares = [(expit(float(logits[i, k])) - (CLASSES[i].item() == k)) ** 2 for i, k in cells if k in CLASSES]
    assert embedders.relation_loss(logits, CLASSES).item() == pytest.approx(np.mean(squares))
    hinges = [max(0, 1 - float(logits[i, k]) * (1 if CLASSES[i] == k else -1)) ** 2 for i, k in cells]
    assert generation.hinge_loss(logits, CLASSES).item() == pytest.approx(sum(hinges) / 7)


def test_dem_descends_the_squared_distance_from_a_lifted_class_to_its_features(bench_for):
    first, second = (embedders.DeepEmbedding(b, b.settings) for b in (bench_for("dem", trait_noise=0) for _ in "12"))
    features, classes = second.bench.batch(second.settings.batch)
    distances = (second.lift(second.bench.seen_vectors)[classes] - features).norm(dim=1) ** 2
    torch.testing.assert_close(first.step(), distances.mean() / second.bench.width)


@pytest.mark.parametrize("name", ["relation", "dem"])
def test_numpy_scores_are_the_trained_networks(examples, name):
    choice = MethodChoice.of(name, changes={"steps": 20})
    fitted = choice.fit(examples)
    with type(fitted).learner().trained(examples, choice.settings) as learner:
        expected = learner.scores(torch.tensor(fitted.features(examples.embeddings))).detach()
    np.testing.assert_allclose(fitted.score(examples.embeddings), expected, atol=0.02, rtol=0.01)


@settings(max_examples=10)
@given(st.floats(0.01, 20), st.sampled_from([3, 12]))
def test_the_autoencoder_solves_the_sylvester_equation(examples, kappa, traits):
    lessons = Lessons.of(examples, MethodChoice.of("sae", "paper").settings)
    tables, fast = np.random.default_rng(0).normal(size=(2, 5, traits)), Autoencoder(lessons, kappa)
    for table, loss in zip(tables, fast.losses(tables), strict=True):
        weights, expected = literal.autoencoder(lessons.features.T.astype(float), table[lessons.classes].T, kappa)
        np.testing.assert_allclose(fast.weights(table), weights, atol=1e-6)
        assert loss == pytest.approx(expected)


def test_the_swarm_finds_the_least_fitness_within_its_ranges():
    found = psa.search(lambda swarm: np.square(swarm - (1.3, 0.9)).sum(axis=1), psa.PsaSettings())
    np.testing.assert_allclose(found, (1.3, 0.15), atol=0.03)


def test_psa_mixes_each_score_with_those_of_correlated_traits(examples):
    lessons = Lessons.of(examples, psa.PsaSettings())
    scores, mixed = psa.table_terms(lessons)
    others = np.corrcoef(scores[lessons.seen].T) - np.eye(scores.shape[1])
    np.testing.assert_allclose(mixed, scores @ others / np.abs(others).sum(axis=0).mean(), atol=1e-9)


def test_an_unseen_class_is_placed_by_parikh_and_graumans_rule():
    placed = gaussians.place_midway(np.array([1, 2, 3, 5, 9]), np.array([2, 4, 4, 7]), np.array([1.0, 2, 4, 9]))
    assert placed.tolist() == [1 - 4, 1, 2, 6, 9 + 4]


@given(st.integers(0, 1000))
def test_placing_on_a_line_is_least_squares(seed):
    ranks, seen_ranks, means = np.random.default_rng(seed).random((3, 6))
    expected = np.polyval(np.polyfit(seen_ranks, means, 1), ranks)
    np.testing.assert_allclose(gaussians.place_on_line(ranks, seen_ranks, means), expected, atol=1e-9)


def test_gaussian_scores_are_log_densities(examples):
    chosen = gaussians.GaussianSettings(shrinkage=0.5)
    lessons = Lessons.of(examples, chosen)
    reader = np.random.default_rng(0).normal(size=(lessons.features.shape[1], lessons.traits.shape[1]))
    fitted, strengths = gaussians.Gaussians.around(lessons, reader, lessons.traits, chosen), lessons.features @ reader
    covariance = np.mean([np.cov(strengths[lessons.classes == own].T, bias=True) for own in range(5)], axis=0)
    covariance += 0.5 * np.mean(covariance.diagonal()) * np.eye(len(covariance))
    probes = fitted.features(examples.embeddings) @ reader
    densities = [
        multivariate_normal(mean, covariance).logpdf(probes) for mean in class_means(strengths, lessons.classes)
    ]
    # Up to a temperature, and to a term that all species share.
    ours, theirs = (each - each[:, :1] for each in (fitted.score(examples.embeddings)[:, 2:], np.transpose(densities)))
    np.testing.assert_allclose(ours / ours.std(), theirs / theirs.std(), atol=1e-3)


def test_ranking_loss_and_its_gradient():
    rng = np.random.default_rng(0)
    weights, gaps, orders = rng.normal(size=(4, 2)), rng.normal(size=(30, 4)), rng.integers(-1, 2, (30, 2))

    def slow(flat):
        pairs = zip((gaps @ flat.reshape(4, 2)).ravel(), orders.ravel(), strict=True)
        return sum(max(0, 1 - order * gap) ** 2 if order else gap**2 for gap, order in pairs) / 30

    value, gradient = ranking_loss(weights, gaps, orders)
    assert value == pytest.approx(slow(weights))
    np.testing.assert_allclose(gradient.ravel(), approx_fprime(weights.ravel(), slow), atol=1e-4)


def test_dap_multiplies_the_chances_that_logistic_regressions_give(examples):
    fitted = MethodChoice.of("dap", changes={"ridge": 0.5}).fit(examples)
    features = fitted.features(examples.embeddings)
    chances, priors = expit(features @ fitted.reader[:-1] + fitted.reader[-1]), expit(fitted.priors)
    for species, has in enumerate(fitted.signatures > 0):
        ratios = np.where(has, chances / priors, (1 - chances) / (1 - priors))
        np.testing.assert_allclose(fitted.score(examples.embeddings)[:, species], np.log(ratios).sum(axis=1), atol=1e-3)
    peer = LogisticRegression(C=1 / (0.5 * len(features))).fit(features, fitted.signatures[examples.labels, 0])
    np.testing.assert_allclose(chances[:, 0], peer.predict_proba(features)[:, 1], atol=0.05)


def test_min_max_features_span_zero_to_one(examples):
    features = Lessons.of(examples, replace(psa.PsaSettings(), space="minmax")).features
    np.testing.assert_allclose([features.min(axis=0), features.max(axis=0) - 1], 0, atol=1e-6)
