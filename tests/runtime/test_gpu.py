from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pestscout.encoders.encoder import resolve_encoder
from pestscout.encoders.locating import patch_recipe
from pestscout.runtime.agreement import TOLERANCE, relative_error
from pestscout.runtime.network import Recipe, has_cuda, load_network

pytestmark = pytest.mark.skipif(not has_cuda(), reason="there is no GPU")

SQUARES = np.random.default_rng(0).integers(0, 256, (70, 64, 64, 3), dtype=np.uint8)


@pytest.mark.parametrize("kind", ["vit", "clip", "swin", "resnet", "test_vit", "test_resnet"])
def test_answers_agree_with_the_cpu_and_do_not_depend_on_the_batch(kind, save_encoder, tmp_path):
    from pestscout.runtime.torch_backend import TorchNetwork

    recipe = patch_recipe(resolve_encoder(save_encoder(kind, tmp_path / kind)))
    network = load_network(recipe)
    assert network.precision.startswith("cuda")
    together = network(SQUARES)
    assert relative_error(together, TorchNetwork(recipe.build(), "cpu")(SQUARES)) < TOLERANCE
    with ThreadPoolExecutor(5) as pool:
        np.testing.assert_array_equal(np.vstack(list(pool.map(network, SQUARES[::-1, None]))), together[::-1])


@pytest.mark.parametrize(("fault", "precision"), [("rounds badly", "cuda-f32"), ("reads back", "torch-cuda")])
def test_an_awkward_network_still_gives_right_answers(fault, precision):
    import torch

    class Awkward(torch.nn.Module):
        def forward(self, pixels):
            colours = pixels.float().mean(dim=(1, 2))
            if fault == "reads back":
                return colours[colours[:, 0] >= 0] - 127
            return colours @ torch.eye(3, device=pixels.device) * 1000 - colours * 1000 + colours - 127

    network = load_network(Recipe(fault, 64, Awkward))
    assert network.precision.startswith(precision)
    np.testing.assert_allclose(network(SQUARES), SQUARES.mean(axis=(1, 2)) - 127, atol=0.1)
    assert torch.rand(1, device="cuda") < 1, "training can still draw numbers"
