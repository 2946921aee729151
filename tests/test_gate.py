from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from pestscout.examples import MAP_WIDTH
from pestscout.methods import MethodChoice
from pestscout.methods.lessons import Lessons
from pestscout.methods.networks.bench import Bench
from pestscout.methods.options import GateSettings
from pestscout.naming import Namer
from pestscout.novelty.calibration import Calibration
from pestscout.novelty.gate_thresholds import LEVELS, fit_thresholds
from pestscout.novelty.gate_training import Rebuilder, train_gate
from pestscout.novelty.rehearsal import LineUp
from pestscout.novelty.scorer import Scorer

COUNTS = [0] * 4 + [12] * 12
PLAIN = Calibration(np.array([0.0, 1]), np.array([[1.0, 0, 0], [0, 0, 0]]), np.zeros((2, 9)), np.zeros(2))


@pytest.mark.parametrize("ablation", [{}, {"discriminator": False}, {"second_encoder": False}])
def test_unseen_species_have_larger_errors(invent, ablation):
    gate = train_gate(invent(COUNTS), GateSettings(steps=150, hidden=64, rate=3e-3, **ablation), 0)
    probes = invent([10] * len(COUNTS), seed=1)
    assert roc_auc_score(probes.labels < 4, gate.errors(probes.embeddings)) > 0.9


@pytest.mark.parametrize("second_encoder", [True, False])
def test_losses_and_errors_on_a_map_are_the_formulas(invent, second_encoder):
    chosen = GateSettings(feature_map=True, space="minmax", hidden=16, latent=5, second_encoder=second_encoder)
    bench = Bench(Lessons.of(invent([3, 3]), chosen), chosen, 0)
    nets, real = Rebuilder(bench, chosen), bench.features
    latents, copy = nets.rebuild(real)
    # The first layer is a 1 × 1 convolution.
    cells = nets.encoder.on_cells
    convolved = torch.conv2d(real.view(6, 4, 4, 4).permute(0, 3, 1, 2), cells.weight[..., None, None], cells.bias)
    torch.testing.assert_close(
        nets.encoder.hidden(real), torch.max(convolved, convolved / 5).permute(0, 2, 3, 1).flatten(1)
    )

    latent_errors = ((latents - nets.second(copy)) ** 2).mean(dim=1)
    matching_errors = ((nets.discriminator.hidden(real) - nets.discriminator.hidden(copy)) ** 2).mean(dim=1)
    loss = second_encoder * latent_errors.mean() + 50 * (real - copy).abs().mean() + matching_errors.mean()
    torch.testing.assert_close(nets.generator_loss(real, latents, copy), loss)
    chances = torch.cat([nets.discriminator(real).sigmoid(), 1 - nets.discriminator(copy).sigmoid()])
    torch.testing.assert_close(nets.discriminator_loss(real, copy), -chances.log().mean())
    expected = (latent_errors if second_encoder else matching_errors).detach()
    np.testing.assert_allclose(nets.gate().raw_errors(real.numpy()), expected, rtol=0.02)


def test_the_error_chooses_which_species_are_searched():
    gated, counts = replace(PLAIN, gate=np.array([1.0, 2.0, 0])), np.array([5, 5, 0, 0])
    scores = np.array([[1, 2, 9, 3], [1, 2, 9, 3], [9, 2, 1, 3], [9, 2, 1, 3]])
    errors = np.array([0.5, 1.5, 1.5, 2.5])
    assert gated.judge(scores, counts, errors=errors).guesses.tolist() == [1, 2, 0, 3]
    assert gated.judge(scores, counts, counts == 0, errors).guesses.tolist() == [2, 2, 3, 3]


def test_a_ramp_tips_the_odds_between_the_thresholds():
    gated, scores = replace(PLAIN, gate=np.array([0.0, 4.0, 1])), np.array([[1.0, 0]] * 2)
    # The odds are 2.9 / 1.1 and 3 / 1, on either side of e.
    assert gated.judge(scores, np.array([5, 0]), errors=np.array([2.9, 3])).guesses.tolist() == [0, 1]


@settings(max_examples=4)
@given(st.integers(0, 1000), st.sampled_from([1, 2]), st.booleans())
def test_thresholds_give_the_best_h(seed, count, ramp):
    rng = np.random.default_rng(seed)
    truth, counts = np.arange(16) % 4, np.array([5, 5, 0, 0])
    scores, errors = np.eye(4)[truth] + rng.normal(size=(16, 4)), (truth > 1) + rng.normal(size=16)

    def h(gate):
        right = replace(PLAIN, gate=np.array(gate)).guess(scores, counts, errors=errors)[0] == truth
        return right[truth > 1].mean() * right[truth < 2].mean() / max(right.mean(), 1e-9)

    line_up = LineUp(scores, counts, truth, np.ones(16) / 16, np.arange(16), errors)
    gates = [(*pair, ramp) for pair in combinations_with_replacement(LEVELS, 2) if count == 2 or pair[0] == pair[1]]
    fitted = fit_thresholds(PLAIN, [line_up], GateSettings(thresholds=count, ramp=ramp))
    assert h(fitted) == pytest.approx(max(map(h, gates)))


def test_the_gate_cures_another_methods_bias_towards_seen_species(invent):
    probes = invent([10] * len(COUNTS), seed=1)

    def unseen_right(thresholds):
        changes = {"balance": False, "rounds": 2, "gate.thresholds": thresholds, "gate.steps": 150, "gate.hidden": 64}
        right = (
            Namer.fit(invent(COUNTS), MethodChoice.of("psa", changes=changes | {"shrinkage": 1}))
            .judge(probes.embeddings)
            .guesses
            == probes.labels
        )
        assert right[probes.labels >= 4].mean() > 0.8
        return right[probes.labels < 4].mean()

    assert unseen_right(2) > unseen_right(0) + 0.2


def test_the_gate_learns_nothing_from_knowledge(invent):
    own, choice = invent([0, 8, 8]), MethodChoice.of("sae", changes={"gate.steps": 3})
    alone, helped = (Scorer.fit(choice, each, gated=True) for each in (own, own.with_knowledge(invent([8] * 5))))
    np.testing.assert_array_equal(alone.gate.usual, helped.gate.usual)


def test_only_the_gate_reads_the_feature_map(invent):
    examples = invent(COUNTS)
    maps = np.random.default_rng(0).random((len(examples.labels), MAP_WIDTH), np.float32)
    changes = {"rounds": 1, "gate.thresholds": 1, "gate.feature_map": True, "gate.space": "minmax", "gate.steps": 1}
    mapped = replace(examples, embeddings=np.hstack([examples.embeddings, maps]))
    scorer = Namer.fit(mapped, MethodChoice.of("prototypes", changes=changes)).scorer
    assert (len(scorer.method.centre), len(scorer.gate.origin)) == (64, MAP_WIDTH)
