"""The published methods, the gate and fine-tuning, from a guide to an answer."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

import pestscout
from pestscout.cli import run
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.encoders.encoder import resolve_encoder
from pestscout.evaluation import preparing
from pestscout.examples import MAP_WIDTH
from pestscout.formats.guide_folder import read_guide
from pestscout.training.tuning import TuningSettings, fine_tune

QUICK = {"steps": 60, "hidden": 64, "rate": 5e-3, "patience": 0, "rounds": 2, "gate.steps": 40, "gate.hidden": 32}


@pytest.fixture(scope="module")
def tiny(save_encoder, tmp_path_factory):
    return save_encoder("vit", tmp_path_factory.mktemp("tiny") / "encoder")


def test_a_gated_gan_is_trained_saved_used_without_torch_and_added_to(drawn, tmp_path):
    path, changes = tmp_path / "model", [f"{name}={value}" for name, value in QUICK.items()]
    options = ["--method", "vsa-wgan", "--from-scratch", "--set", "gate.thresholds=2", "critic_steps=2", *changes]
    assert run(["train", str(drawn / "guide"), "-o", str(path), *options]) == 0
    photos = drawn / "new" / "photos" / DRAWN_SPECIES[1].name
    program = (
        "import sys, pestscout; rows = pestscout.load(sys.argv[1]).identify(sys.argv[2]);"
        "print({row.best_guess for row in rows}, {'torch', 'scipy', 'pydantic'} & set(sys.modules))"
    )
    answer = subprocess.check_output([sys.executable, "-c", program, path, photos], text=True)
    assert answer.strip() == f"{{{DRAWN_SPECIES[1].name!r}}} set()"

    grown = pestscout.add("new moth", pestscout.load(path), traits=DRAWN_SPECIES[15].traits)
    assert (grown.namer.method_name, grown.namer.settings["critic_steps"]) == ("vsa-wgan", 2)
    assert grown.namer.scorer.gate


def test_the_papers_gate_reads_the_encoders_feature_map(tiny, drawn, tmp_path):
    changes = QUICK | {"steps": 3, "gate.epochs": 1}
    options = {"method": "visual-error", "preset": "paper", "settings": changes, "encoder": tiny, "from_scratch": True}
    model = pestscout.train(drawn / "guide", **options)
    model.save(tmp_path / "model")
    loaded, photos = pestscout.load(tmp_path / "model"), drawn / "new" / "photos" / DRAWN_SPECIES[1].name
    assert len(loaded.namer.scorer.gate.origin) == MAP_WIDTH
    assert loaded.identify(photos) == model.identify(photos)


def test_fine_tuning_changes_the_last_weights_and_parts_the_species(tiny, drawn):
    encoder, photos = resolve_encoder(tiny), read_guide(drawn / "guide").photos[:40]
    tuned = fine_tune(encoder, photos, TuningSettings(share=0.3, epochs=12, rate=1e-2))
    before, after = (dict(each.build_backbone().named_parameters()) for each in (encoder, tuned))
    changed = [name for name in before if not torch.equal(before[name], after[name])]
    assert changed
    assert not any("embeddings" in name or "pooler" in name for name in changed)
    assert tuned.digest != encoder.digest

    def between_over_within(each):
        from PIL import Image

        pixels = np.stack([Image.open(photo.path).resize((64, 64)) for photo in photos])
        summaries = torch.nn.functional.normalize(each.build_backbone()(torch.tensor(pixels))[0]).view(4, 10, -1)
        return summaries.mean(dim=1).var(dim=0).sum() / summaries.var(dim=1).sum()

    assert between_over_within(tuned) > 1.5 * between_over_within(encoder)


def test_an_unreadable_photo_teaches_fine_tuning_nothing(tiny, drawn, tmp_path):
    encoder, photos = resolve_encoder(tiny), read_guide(drawn / "guide").photos[5:15]
    content = photos[0].path.read_bytes()
    (tmp_path / "cut.jpg").write_bytes(content[: len(content) // 2])
    cut, settings = replace(photos[0], path=tmp_path / "cut.jpg"), TuningSettings(epochs=1)
    first, second = (fine_tune(encoder, each, settings).build_backbone() for each in (photos, [cut, *photos]))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=1e-6, rtol=0)
    with pytest.raises(pestscout.PestscoutError, match="no readable training photo"):
        fine_tune(encoder, [cut], settings)


def test_an_unreadable_photo_is_reported_once_for_all_methods(tiny, tmp_path):
    write_guide(tmp_path, DRAWN_SPECIES[:3], 10)
    (broken := max(tmp_path.rglob("*.jpg"))).write_bytes(b"")
    bad = []
    pestscout.compare(tmp_path, ["sae", "dap"], encoder=tiny, on_bad_photo=lambda path, _: bad.append(path))
    assert bad == [broken]


def test_fine_tuning_sees_no_unseen_species_and_no_test_photo(tiny, tmp_path, monkeypatch):
    write_guide(tmp_path, DRAWN_SPECIES[:6], 5)
    shown = []

    def spy(encoder, photos, settings):
        shown.extend(photo.path for photo in photos)
        return fine_tune(encoder, photos, settings)

    monkeypatch.setattr(preparing, "fine_tune", spy)
    result = pestscout.evaluate(tmp_path, encoder=tiny, fine_tune=True, folds=1, settings={"tuning.epochs": 1})
    seen = [kind.name for kind in DRAWN_SPECIES[:6] if kind.name not in result.folds[0]["unseen"]]
    assert sorted(shown) == sorted(path for name in seen for path in sorted((tmp_path / "photos" / name).iterdir())[:4])
    assert result.settings["tuning.epochs"] == 1
