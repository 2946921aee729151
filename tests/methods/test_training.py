"""The training loop: progress, stopping, and refusing what has gone wrong."""

import numpy as np
import pytest
import torch

import pestscout
from pestscout.methods import MethodChoice
from pestscout.methods.networks import learner
from pestscout.methods.networks.generation import Generator
from pestscout.novelty.scorer import Scorer
from pestscout.progress import track
from pestscout.runtime.workers import map_in_order


def test_training_reports_each_step(invent):
    steps = []
    with pestscout.on_progress(lambda label, done, total: steps.append((label, done, total))):
        MethodChoice.of("dem", changes={"steps": 3}).fit(invent([4, 4]))
    assert steps == [("Training the network", done, 3) for done in range(4)]


def test_epochs_take_the_place_of_steps(invent):
    assert MethodChoice.of("dem", changes={"epochs": 3, "batch": 5}).steps_for(invent([6, 6])) == 9
    assert MethodChoice.of("cvae", "paper", {"steps": 7}).steps_for(invent([6, 6])) == 7


def test_a_stage_that_is_left_early_is_reported_as_over():
    steps = []
    with pestscout.on_progress(lambda label, done, total: steps.append(done)):
        for _ in track(range(5), 5, "Training"):
            break
    assert steps == [0, 5]


def test_another_seed_gives_another_fit(invent):
    first, second = (MethodChoice.of("dem", changes={"steps": 3, "seed": seed}).fit(invent([4, 4])) for seed in (0, 1))
    assert not np.array_equal(first.centres, second.centres)


def test_training_stops_when_validation_species_stop_gaining(invent, monkeypatch):
    merits, hidden_counts = iter([0.2, 0.9, 0.89, 0.5, 0.4]), []

    def merit(scores, labels, hidden, seen):
        hidden_counts.append((hidden.sum(), hidden[seen].sum()))
        return next(merits)

    monkeypatch.setattr(learner, "merit", merit)
    settled = MethodChoice.of("dem", changes={"steps": 24, "patience": 2}).settled(invent([0] + [10] * 10))
    assert (settled.settings.steps, settled.settings.patience) == (6, 0)
    assert hidden_counts == [(2, 0)] * 5


def test_merit_does_not_mind_a_bias_against_the_hidden_species():
    labels, hidden = np.array([0, 0, 1, 1, 2, 2]), np.array([True, False, False])
    right = np.eye(3)[labels] - 5 * hidden
    assert learner.merit(right, labels, hidden, np.array([1, 2])) == 1
    assert learner.merit(right[::-1], labels, hidden, np.array([1, 2])) < 0.5


def test_a_loss_that_is_no_number_is_an_error(invent):
    with pytest.raises(pestscout.PestscoutError, match=r"loss became (nan|inf)"):
        MethodChoice.of("cvae", changes={"rate": 1e9, "steps": 24}).fit(invent([0, 8, 8]))


def test_weights_that_overflow_are_an_error(invent):
    with pytest.raises(pestscout.PestscoutError, match="not numbers"):
        Scorer.fit(MethodChoice.of("dem", changes={"rate": 100, "steps": 5}), invent([0, 8, 8]), gated=False)


def test_a_collapsed_generator_is_an_error(invent, monkeypatch):
    forward = Generator.forward
    monkeypatch.setattr(Generator, "forward", lambda *arguments: 1 + 1e-3 * forward(*arguments))
    with pytest.raises(pestscout.PestscoutError, match="collapsed"):
        MethodChoice.of("f-clswgan", changes={"steps": 2}).fit(invent([0, 8, 8]))


@pytest.mark.parametrize("rate", [0.03, 1])
def test_a_relation_network_that_is_stuck_is_an_error(invent, rate):
    with pytest.raises(pestscout.PestscoutError, match="alike for every pair"):
        MethodChoice.of("relation", changes={"rate": rate, "steps": 30}).fit(invent([4] * 30))


def test_a_fit_leaves_torch_as_it_was(invent):
    before = torch.get_num_threads(), torch.random.get_rng_state()
    MethodChoice.of("cvae", changes={"steps": 2}).fit(invent([0, 8, 8]))
    assert torch.get_num_threads() == before[0]
    assert torch.equal(torch.random.get_rng_state(), before[1])


def test_an_error_in_one_fit_ends_the_others(invent):
    def work(steps):
        if not steps:
            raise pestscout.PestscoutError("stop")
        MethodChoice.of("dem", changes={"steps": steps}).fit(invent([4, 4]))

    with pytest.raises(pestscout.PestscoutError, match="stop"):
        list(map_in_order(work, [0, 10**9], "Fits"))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": 1}, "no setting 'step'"),
        ({"steps": "0"}, "steps=0 is wrong"),
        ({"hidden": 10**12}, "hidden=1000000000000 is wrong"),
        ({"rate": "nan"}, "rate=nan is wrong"),
        ({"space": "wide"}, "'whitened', 'minmax' or 'centred'"),
        ({"gate.thresholds": "3"}, "thresholds=3 is wrong"),
        ({"gate.discriminator": "no", "gate.second_encoder": "no"}, "needs its discriminator or"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(pestscout.PestscoutError, match=message):
        MethodChoice.of("vsa-wgan", changes=changes)


def test_settings_are_read_from_text_and_come_back_from_their_record():
    changed = MethodChoice.of("vsa-wgan", "paper", {"contrast": "no", "rate": "2e-4", "gate.thresholds": "1"})
    assert (changed.settings.contrast, changed.settings.rate, changed.settings.gate.thresholds) == (False, 2e-4, 1)
    assert MethodChoice.of("vsa-wgan", changes=changed.settings.flat()) == changed
