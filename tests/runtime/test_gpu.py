from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

from pestscout.encoders.encoder import resolve_encoder
from pestscout.encoders.locating import patch_recipe
from pestscout.runtime.agreement import TOLERANCE, relative_error
from pestscout.runtime.cuda_backend import Frozen, are_sound, frozen, load_on_gpu
from pestscout.runtime.network import Recipe, has_cuda, load_network
from pestscout.runtime.torch_backend import TorchNetwork

needs_gpu = pytest.mark.skipif(not has_cuda(), reason="there is no GPU")

SQUARES = np.random.default_rng(0).integers(0, 256, (70, 64, 64, 3), dtype=np.uint8)


def colours(squares):
    return np.mean(squares, axis=(1, 2))


@pytest.mark.parametrize(
    ("lane", "is_sound"),
    [
        (lambda squares: 1.01 * colours(squares), True),
        (lambda squares: 1.2 * colours(squares), False),
        (lambda squares: np.nan * colours(squares), False),
        (lambda squares: colours(squares) + 1e-6 * np.arange(len(squares))[:, None], False),
        (lambda squares: colours(squares) + 1e-6 * colours(squares).mean(), False),
    ],
    ids=["close", "far", "not a number", "heeds its place", "heeds its company"],
)
def test_only_lanes_that_are_close_and_steady_are_trusted(lane, is_sound):
    lanes = [lambda stacks: lane(np.concatenate(stacks))] * 2
    assert are_sound(lanes, 8, SQUARES[:3], colours(SQUARES[:3])) == is_sound


def test_freezing_rounds_a_copy_and_leaves_float32_to_fall_back_on(save_encoder, tmp_path):
    module = patch_recipe(resolve_encoder(save_encoder("test_resnet", tmp_path / "encoder"))).build()
    expected = TorchNetwork(module, "cpu")(SQUARES[2:4])
    errors = [
        relative_error(
            frozen(module, torch.tensor(SQUARES[:2]), precision)(torch.tensor(SQUARES[2:4])).numpy(), expected
        )
        for precision in ("bf16", "f32")
    ]
    assert errors[1] < 1e-4 < errors[0] < TOLERANCE


def test_a_frozen_network_comes_back_from_its_bytes(save_encoder, tmp_path):
    module, pixels = resolve_encoder(save_encoder("vit", tmp_path / "vit")).recipe().build(), torch.tensor(SQUARES[:2])
    made = Frozen(frozen(module.eval(), pixels, "bf16"), "bf16", 2, colours(SQUARES[:3]))
    kept = Frozen.unpacked(made.packed())
    assert (kept.precision, kept.batch) == ("bf16", 2)
    np.testing.assert_array_equal(kept.expected, made.expected)
    assert torch.equal(kept.module(pixels), made.module(pixels))


@needs_gpu
def test_a_second_start_builds_nothing_and_gives_the_same_bits(save_encoder, tmp_path):
    recipe = resolve_encoder(save_encoder("test_resnet", tmp_path / "encoder")).recipe()
    first, second = load_on_gpu(recipe), load_on_gpu(replace(recipe, build=pytest.fail))
    np.testing.assert_array_equal(second(SQUARES), first(SQUARES))


@needs_gpu
@pytest.mark.parametrize("kind", ["vit", "clip", "swin", "resnet", "test_vit", "test_resnet"])
def test_answers_agree_with_the_cpu_and_do_not_depend_on_the_batch(kind, save_encoder, tmp_path):
    recipe = patch_recipe(resolve_encoder(save_encoder(kind, tmp_path / kind)))
    network = load_network(recipe)
    assert network.precision.startswith("cuda")
    together = network(SQUARES)
    assert relative_error(together, TorchNetwork(recipe.build(), "cpu")(SQUARES)) < TOLERANCE
    with ThreadPoolExecutor(5) as pool:
        np.testing.assert_array_equal(np.vstack(list(pool.map(network, SQUARES[::-1, None]))), together[::-1])


@needs_gpu
@pytest.mark.parametrize(("fault", "precision"), [("rounds badly", "cuda-f32"), ("reads back", "torch-cuda")])
def test_an_awkward_network_still_gives_right_answers(fault, precision):
    class Awkward(torch.nn.Module):
        def forward(self, pixels):
            means = pixels.float().mean(dim=(1, 2))
            if fault == "reads back":
                return means[means[:, 0] >= 0] - 127
            return means @ torch.eye(3, device=pixels.device) * 1000 - means * 1000 + means - 127

    network = load_network(Recipe(fault, 64, Awkward))
    assert network.precision.startswith(precision)
    np.testing.assert_allclose(network(SQUARES), colours(SQUARES) - 127, atol=0.1)
    assert torch.rand(1, device="cuda") < 1, "training can still draw numbers"
