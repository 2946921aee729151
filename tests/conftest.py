import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import pestscout
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.examples import Examples
from pestscout.guide import Species

TINY_VIT = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PESTSCOUT_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the benchmark data is not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """`guide`: twelve drawn moths, the first without photos. `new`: other drawings of all sixteen."""
    folder = tmp_path_factory.mktemp("drawn")
    write_guide(folder / "guide", DRAWN_SPECIES[:12], 10, without_photos=[DRAWN_SPECIES[0].name])
    write_guide(folder / "new", DRAWN_SPECIES, 6, seed=1)
    return folder


@pytest.fixture(scope="session")
def model(drawn):
    return pestscout.train(drawn / "guide", from_scratch=True)


@pytest.fixture(scope="session")
def model_path(model, drawn):
    model.save(drawn / "moths.pestscout")
    return drawn / "moths.pestscout"


@pytest.fixture(scope="session")
def invent():
    """Makes species whose embeddings are a noisy linear image of their traits, plus a quirk of their own."""

    def examples(photo_counts, *, seed=0, noise=1.0):
        world, rng = np.random.default_rng(0), np.random.default_rng(seed + 1)
        image = world.normal(size=(12, 64))
        traits, quirks = world.random((200, 12)).round(), world.normal(size=(200, 64))
        species = tuple(
            Species(f"species {number}", traits={f"part{i // 3} look {i}": value for i, value in enumerate(row)})
            for number, row in enumerate(traits[: len(photo_counts)].tolist())
        )
        labels = np.repeat(np.arange(len(species)), photo_counts)
        embeddings = (traits @ image + quirks)[labels] + noise * rng.normal(size=(len(labels), 64))
        return Examples(species, len(species), embeddings.astype(np.float32), labels, np.arange(len(labels)))

    return examples


def _save_encoder(kind, folder):
    import timm
    import torch
    import transformers
    from safetensors.torch import save_file

    torch.manual_seed(0)
    if kind.startswith("test_"):
        folder.mkdir()
        model = timm.create_model(kind, **({"img_size": 64} if "vit" in kind else {}))
        preparation = model.pretrained_cfg | {"input_size": [3, 64, 64]}
        (folder / "config.json").write_text(json.dumps({"architecture": kind, "pretrained_cfg": preparation}))
        save_file(model.state_dict(), folder / "model.safetensors")
        return folder
    config = {
        "vit": transformers.ViTConfig(image_size=64, **TINY_VIT),
        "clip": transformers.CLIPConfig(vision_config={"image_size": 64, **TINY_VIT}, text_config=TINY_VIT),
        "swin": transformers.SwinConfig(image_size=64, embed_dim=8, depths=[1, 1], num_heads=[1, 2], window_size=4),
        "resnet": transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1]),
        "bert": transformers.BertConfig(**TINY_VIT),
    }[kind]
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    (folder / "preprocessor_config.json").write_text(json.dumps({"size": {"height": 64, "width": 64}}))
    return folder


@pytest.fixture(scope="session")
def save_encoder():
    """Writes a tiny encoder of a kind, with random weights, to a folder."""
    return _save_encoder
