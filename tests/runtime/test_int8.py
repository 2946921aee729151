"""Layers in int8 stay close to float32, and a processor that cannot run them gets floating point."""

import os
import platform
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn

from pestscout.defaults import DEFAULT_ENCODER
from pestscout.encoders.encoder import resolve_encoder
from pestscout.runtime import compiling, int8
from pestscout.runtime.agreement import probe_pictures, relative_error
from pestscout.runtime.compiled_network import RANGES_PATH, CompiledNetwork
from pestscout.runtime.network import Recipe

SIDE = 32


class Small(nn.Module):
    """With one channel a thousand times the others, as a transformer has."""

    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.pixels, self.padded, self.linear = (
            nn.Conv2d(3, 32, 4, 4),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.Linear(32, 32),
        )
        self.register_buffer("gains", torch.tensor([1000.0] + [1.0] * 31))
        self.linear.weight.data /= self.gains

    def forward(self, pixels):
        maps = self.padded(self.pixels(pixels.permute(0, 3, 1, 2).float() / 255))
        return self.linear(maps.flatten(2).transpose(1, 2) * self.gains).flatten(1)


def ranges_of(module):
    return int8.measure_ranges([(module, torch.tensor(probe_pictures(SIDE)))])


def answers(module):
    with torch.no_grad():
        return module(torch.tensor(probe_pictures(SIDE))).numpy()


@pytest.mark.parametrize("seed", range(5))
def test_a_huge_channel_leaves_the_others_their_levels(seed):
    module = Small(seed)
    expected = answers(module)
    int8.quantise(module, ranges_of(module))
    assert [isinstance(layer, int8.Int8Layer) for layer in module.children()] == [False, True, True]
    assert 0 < relative_error(answers(module), expected) < 0.02


def test_other_weights_stay_in_floating_point():
    module = Small(1)
    expected = answers(module)
    int8.quantise(module, ranges_of(Small(0)))
    np.testing.assert_array_equal(answers(module), expected)


@pytest.mark.parametrize(("has_vnni", "narrowing"), [(True, 1), (True, 100), (False, 1)])
def test_int8_is_used_only_where_it_is_exact_and_agrees(has_vnni, narrowing, tmp_path, monkeypatch):
    if has_vnni and not compiling._has_exact_int8():
        pytest.skip("this processor has no exact int8")
    save_file({key: ranges / narrowing for key, ranges in ranges_of(Small()).items()}, tmp_path / "ranges")
    monkeypatch.setattr(int8, "RANGES_PATH", tmp_path / "ranges")
    monkeypatch.setattr(compiling, "_has_exact_int8", lambda: has_vnni)
    network = CompiledNetwork(compiling.compile_network(Recipe("small", SIDE, Small, int8=True)))
    assert ("int8" in network.precision) == (has_vnni and narrowing == 1)
    assert relative_error(network(probe_pictures(SIDE)), answers(Small())) < 0.03


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it limits x86's instructions")
def test_a_processor_without_vnni_runs_in_float32():
    code = (
        "from tests.runtime.test_int8 import *;"
        "print(CompiledNetwork(compiling.compile_network(Recipe('small', SIDE, Small, int8=True))).precision)"
    )
    limited = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "PYTHONPATH": str(Path(__file__).parents[2])}
    assert subprocess.check_output([sys.executable, "-c", code], env=limited, text=True) == "openvino-f32\n"


def test_float32_is_there_to_fall_back_on(monkeypatch):
    monkeypatch.setattr(compiling, "TOLERANCE", 1e-4)
    assert CompiledNetwork(compiling.compile_network(Recipe("small", SIDE, Small))).precision == "openvino-f32"


def test_the_ranges_are_those_of_the_default_pair_alone():
    encoder = resolve_encoder(DEFAULT_ENCODER)
    assert encoder.recipe().int8
    assert not encoder.lead.recipe().int8
    assert encoder.recipe().key != replace(encoder, quick=False).recipe().key
    module = encoder.recipe().build()
    int8.quantise(module)
    assert sum(isinstance(layer, int8.Int8Layer) for layer in module.modules()) == len(load_file(RANGES_PATH))
