"""Where a training's first weights come from. Every checkpoint is written here, and nothing is downloaded."""

import hashlib
import logging
import re
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import huggingface_hub.constants
import pytest
import safetensors.torch
import timm
import torch
from torchvision.models import detection, get_model

from pestscout.detectors import DETECTORS
from pestscout.detectors.published import starting_weights
from pestscout.detectors.published.modules import build_module
from pestscout.detectors.published.settings import PublishedSettings
from pestscout.detectors.published.transfer import Start
from pestscout.errors import ModelError
from pestscout.runtime import weights


def numbered(build):
    """A network's weights, each tensor filled with a number of its own. They take no memory."""
    with torch.device("meta"):
        state = build().state_dict()
    return {
        name: torch.tensor(number + 1.0).expand(values.shape) for number, (name, values) in enumerate(state.items())
    }


def copied(start, family):
    layout = start.layout(family, 64, 64, 6)
    with torch.device("meta"):
        module = build_module(layout, 0.5)
    module.to_empty(device="cpu")
    for name, values in module.state_dict().items():
        if not name.startswith("backbone.body."):
            values.zero_()
    start.copy_into(module, family)
    return layout, {name: float(values.flatten()[0]) for name, values in module.state_dict().items()}


def choose(name, **changes):
    return starting_weights.choose_start(DETECTORS[name].family, DETECTORS[name].backbone, PublishedSettings(**changes))


@pytest.fixture
def published(monkeypatch):
    """The names of the files and hub models that can be downloaded."""
    names = set()

    def download(name, *_, **__):
        if Path(name).name not in names:
            raise ModelError("no network")
        return Path(name)

    def read(path):
        backbone = re.search(r"resnet\d+|resnext101_32x8d", path.name.replace("resnet-", "resnet"))[0]
        return numbered(partial(get_model, backbone))

    monkeypatch.setattr(weights, "download", download)
    monkeypatch.setattr(weights, "download_checkpoint", download)
    monkeypatch.setattr(weights, "read_checkpoint", read)
    return names


def test_the_best_weights_that_can_be_had_are_taken(published, caplog):
    with pytest.raises(ModelError, match=r"resnet101 or resnet50 or resnet18.*detector\.weights"):
        choose("retinanet")
    for name, kind, backbone in (
        ("resnet18.a1_in1k", "ImageNet", "resnet18"),
        ("resnet50.a1_in1k", "ImageNet", "resnet50"),
        ("detr-resnet-50", "COCO", "resnet50"),
        ("retinanet_resnet50_fpn_coco-eeacb38b.pth", "COCO", "resnet50"),
        ("resnet101.a1h_in1k", "ImageNet", "resnet101"),
        ("detr-resnet-101", "COCO", "resnet101"),
    ):
        published.add(name)
        caplog.clear()
        start = choose("retinanet")
        assert (start.backbone, name in start.origin, kind in start.origin) == (backbone, True, True)
        assert any(record.levelno == logging.WARNING for record in caplog.records) == (backbone != "resnet101")
    assert "a1h" in choose("retinanet", weights="imagenet").origin
    assert not choose("retinanet", weights="random").tensors
    with pytest.raises(ModelError, match="for resnext101_32x8d:"):
        choose("faster-rcnn-resnext", backbone="resnext101_32x8d")
    published.add("resnext101_32x8d.tv2_in1k")
    assert choose("faster-rcnn-resnext").backbone == "resnext101_32x8d"


@pytest.mark.parametrize(
    ("backbone", "prefix"), [("resnet101", "model.backbone.conv_encoder.model."), ("resnext101_32x8d", "")]
)
def test_the_101_layer_backbones_load_from_timm_and_detr(backbone, prefix, tmp_path):
    state = numbered(partial(timm.create_model, backbone))
    torch.save({prefix + name: values for name, values in state.items()}, tmp_path / "weights.pth")
    layout, loaded = copied(choose("faster-rcnn", weights=str(tmp_path / "weights.pth")), "faster-rcnn")
    assert (layout.backbone, layout.width) == (backbone, 64)
    body = {name: float(values.flatten()[0]) for name, values in state.items() if not name.startswith("fc.")}
    assert {name: loaded[f"backbone.body.{name}"] for name in body} == body


@pytest.mark.parametrize(
    ("builder", "family", "fresh"),
    [
        ("fasterrcnn_resnet50_fpn", "faster-rcnn", "roi_heads.box_predictor."),
        ("retinanet_resnet50_fpn", "retinanet", "head.classification_head.cls_logits."),
        ("retinanet_resnet50_fpn", "tood", "head."),
    ],
)
def test_coco_weights_fill_all_but_the_class_layer(builder, family, fresh):
    state = numbered(partial(getattr(detection, builder), weights_backbone=None))

    def as_published(name):
        name = re.sub(r"(_blocks\.\d)\.0\.", r"\1.", name).replace("rpn.head.conv.0.0.", "rpn.head.conv.")
        return re.sub(r"_head\.conv\.(\d)\.0\.", lambda found: f"_head.conv.{2 * int(found[1])}.", name)

    layout, loaded = copied(Start.of("COCO", {as_published(name): values for name, values in state.items()}), family)
    assert layout.width == 256
    assert any(name.startswith(fresh) for name in loaded)
    assert loaded == {name: 0 if name.startswith(fresh) else float(state[name].flatten()[0]) for name in loaded}


def test_a_checkpoint_that_does_not_fit_is_refused(tmp_path):
    state = numbered(partial(get_model, "resnet18"))
    torch.save({"state_dict": state, "epoch": 3}, path := tmp_path / "weights.pth")
    assert choose("tood", weights=str(path)).backbone == "resnet18"
    with pytest.raises(ModelError, match="holds a resnet18"):
        choose("tood", weights=str(path), backbone="resnet50")
    with pytest.raises(ModelError, match="there is no checkpoint"):
        choose("tood", weights="cocoa")
    with pytest.raises(ModelError, match=r"conv1\.weight"):
        copied(Start.of("it", state | {"conv1.weight": torch.zeros(3)}), "tood")
    del state["layer4.1.bn2.bias"]
    with pytest.raises(ModelError, match=r"lacks backbone\.body\.layer4\.1\.bn2\.bias"):
        copied(Start.of("it", state), "tood")
    safetensors.torch.save_file({"other": torch.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match="holds none of"):
        choose("tood", weights=str(tmp_path))


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "touched",)

    torch.save({"model": Touch()}, tmp_path / "weights.pth")
    with pytest.raises(ModelError, match="refused"):
        weights.read_checkpoint(tmp_path / "weights.pth")
    assert not (tmp_path / "touched").exists()


def test_a_download_is_checked_kept_and_never_hangs(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    good, bad = f"net-{hashlib.sha256(b'weights').hexdigest()[:8]}.pth", "net-00000000.pth"
    for name in (good, bad):
        (tmp_path / name).write_bytes(b"weights")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        path = weights.download_checkpoint(f"{address}/{good}")
        with pytest.raises(ModelError, match="checksum"):
            weights.download_checkpoint(f"{address}/{bad}")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
        assert weights.download_checkpoint(f"{address}/{good}") == path
        with pytest.raises(ModelError, match="OFFLINE"):
            weights.download_checkpoint(f"{address}/{bad}")
        server.shutdown()
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"weights"]
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ModelError, match="timed out"):
        weights.download_checkpoint(f"http://127.0.0.1:{silent.getsockname()[1]}/{bad}", patience=0.1)
