"""Encoders of both libraries, built small and loaded from folders, and the runtime under them."""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict

import numpy as np
import pytest
import torch

import pestscout
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.encoders.encoder import Encoder, resolve_encoder
from pestscout.runtime import openvino_backend
from pestscout.runtime.network import Recipe, load_network
from pestscout.runtime.torch_backend import TorchNetwork
from pestscout.runtime.workers import map_in_order

SQUARES = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), dtype=np.uint8)


@pytest.mark.parametrize("kind", ["test_vit", "test_resnet", "vit", "clip", "swin", "resnet"])
def test_compiled_encoders_agree_with_torch(kind, tmp_path, save_encoder):
    recipe = resolve_encoder(save_encoder(kind, tmp_path / "encoder")).recipe()
    compiled, expected = openvino_backend.load_compiled(recipe), TorchNetwork(recipe.build(), "cpu")(SQUARES)
    np.testing.assert_allclose(compiled(SQUARES), expected, atol=0.03)
    assert np.abs(expected[0] - expected[1]).max() > 1e-4


def test_a_model_follows_its_encoder_to_another_folder_but_not_to_other_weights(tmp_path, save_encoder):
    encoder = save_encoder("test_resnet", tmp_path / "encoder")
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:2], 3)
    pestscout.train(tmp_path / "guide", encoder=encoder, from_scratch=True).save(tmp_path / "model")
    shutil.move(encoder, tmp_path / "moved")
    with pytest.raises(pestscout.ModelError, match="no longer in"):
        pestscout.load(tmp_path / "model").encoder.folder()
    assert pestscout.load(tmp_path / "model", encoder=tmp_path / "moved").encoder.folder().name == "moved"
    other = save_encoder("vit", encoder)
    with pytest.raises(pestscout.ModelError, match="not those that the model was trained with"):
        pestscout.load(tmp_path / "model").encoder.folder()
    with pytest.raises(pestscout.ModelError, match="is another"):
        pestscout.load(tmp_path / "model", encoder=other)


def test_a_pair_joins_both_embeddings_and_follows_either_to_another_folder(tmp_path, save_encoder):
    first, second = save_encoder("test_resnet", tmp_path / "c++"), save_encoder("vit", tmp_path / "second")
    pair = resolve_encoder(f"{first}+{second}")
    joined, alone = (load_network(each.recipe())(SQUARES) for each in (pair, resolve_encoder(second)))
    np.testing.assert_allclose(joined[:, -alone.shape[1] :], 1.5 * alone, atol=0.03)
    assert joined.shape[1] > alone.shape[1]
    assert Encoder.from_record(json.loads(json.dumps(asdict(pair)))) == pair
    moved = resolve_encoder(shutil.move(second, tmp_path / "moved"))
    assert pair.holds(moved)
    assert not moved.holds(pair)
    assert pair.located(moved).title == f"{first}+{tmp_path / 'moved'}"


def test_what_is_no_image_encoder_is_refused(tmp_path, save_encoder):
    with pytest.raises(pestscout.ModelError, match="does not work as an image encoder"):
        load_network(resolve_encoder(save_encoder("bert", tmp_path / "bert")).recipe())
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(pestscout.ModelError, match=r"no model\.safetensors"):
        resolve_encoder(tmp_path)
    with pytest.raises(pestscout.ModelError, match="no folder, timm model or Hugging Face name"):
        resolve_encoder("./nowhere")


class Brightness(torch.nn.Module):
    """With `fault`, it is wrong once traced, as on a processor whose kernels are."""

    def __init__(self, fault=0.0):
        super().__init__()
        self.fault = fault

    def forward(self, pixels):
        return pixels.float().mean(dim=(1, 2)) * (1 + self.fault * torch.jit.is_tracing())


def test_a_network_that_disagrees_with_float32_is_not_used():
    network = load_network(Recipe("faulty", 64, lambda: Brightness(fault=0.2)))
    assert network.precision.startswith("torch")
    np.testing.assert_allclose(network(SQUARES), SQUARES.mean(axis=(1, 2)), rtol=1e-4)


def test_a_network_is_compiled_once_and_again_when_its_cache_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("PESTSCOUT_CACHE", str(tmp_path))
    builds = []
    recipe = Recipe("sound", 64, lambda: builds.append(1) or Brightness())
    first = openvino_backend.load_compiled(recipe)(SQUARES)
    np.testing.assert_array_equal(openvino_backend.load_compiled(recipe)(SQUARES), first)
    assert len(builds) == 1
    (blob,) = tmp_path.glob("networks/*")
    blob.write_bytes(b"!" + blob.read_bytes()[1:])
    np.testing.assert_array_equal(openvino_backend.load_compiled(recipe)(SQUARES), first)
    assert len(builds) == 2


def test_work_comes_back_in_order_with_progress_and_stops_when_abandoned():
    steps, started = [], []
    with pestscout.on_progress(lambda *step: steps.append(step)):
        assert list(map_in_order(str, range(50), "Work")) == list(map(str, range(50)))
    assert steps == [("Work", done, 50) for done in range(51)]
    results = map_in_order(started.append, range(10_000), "Work")
    next(results)
    results.close()
    assert len(started) < 50


def test_no_telemetry_is_loaded():
    script = (
        "import pestscout.runtime.openvino_backend, sys, huggingface_hub.constants as hub;"
        "print(sys.modules['openvino_telemetry'], sys.modules['openvino.tools.ovc.telemetry_utils'].tm.__name__,"
        "hub.HF_HUB_DISABLE_TELEMETRY)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["None", "openvino.tools.ovc.telemetry_stub", "True"]
