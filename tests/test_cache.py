"""Training encodes nothing twice, and the cache changes no answer."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest

from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.detectors import DetectorChoice, head_training
from pestscout.encoders.encoder import resolve_encoder
from pestscout.formats.guide_folder import read_guide
from pestscout.guide import Specimen
from pestscout.training import cache as cache_module
from pestscout.training import embedding
from pestscout.training.cache import Cache, finder_key
from pestscout.training.finding import trained_finder


@pytest.fixture(scope="module")
def encoder(tmp_path_factory, save_encoder):
    return resolve_encoder(save_encoder("vit", tmp_path_factory.mktemp("tiny") / "encoder"))


@pytest.fixture
def guide(tmp_path, monkeypatch):
    monkeypatch.setenv("PESTSCOUT_CACHE", str(tmp_path))
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:2], 3)
    return read_guide(tmp_path / "guide")


@pytest.fixture
def encoded(monkeypatch):
    """Grows by one for each photo that goes through the encoder."""
    calls, real = [], embedding.embed_specimens
    monkeypatch.setattr(embedding, "embed_specimens", lambda *arguments: calls.append(1) or real(*arguments))
    return calls


def test_only_what_changed_is_encoded_again(guide, encoder, encoded, tmp_path):
    def embed(photos, encoder=encoder):
        encoded.clear()
        return embedding.embed_photos(guide.species, photos, encoder).embeddings, len(encoded)

    first, count = embed(guide.photos)
    assert count == 6
    one, other, *rest = guide.photos
    moved = replace(one, path=shutil.move(one.path, tmp_path / "moved.png"))
    again, count = embed([moved, other, *rest])
    assert count == 0
    np.testing.assert_array_equal(again, first)
    shutil.copy(rest[0].path, other.path)
    np.testing.assert_array_equal(embed([other])[0][0], first[2])
    assert embed([replace(moved, specimens=(Specimen(one.specimens[0].species, (5, 5, 50, 50)),))])[1] == 1
    assert embed([moved], replace(encoder, with_map=True))[1] == 1


def test_a_damaged_cache_changes_no_answer(guide, encoder, tmp_path, caplog):
    expected = embedding.embed_photos(guide.species, guide.photos, encoder).embeddings
    (tmp_path / "embeddings.sqlite").write_bytes(b"not a database" * 100)
    np.testing.assert_array_equal(embedding.embed_photos(guide.species, guide.photos, encoder).embeddings, expected)
    assert any(record.levelno == logging.WARNING for record in caplog.records)


def test_the_oldest_go_when_the_cache_is_full(guide, monkeypatch):
    monkeypatch.setattr(cache_module, "MOST_BYTES", 3500)
    with Cache() as cache:
        for key in range(10):
            cache.content(key, lambda: bytes(1000))
    with Cache() as cache:
        assert [key for key in range(10) if cache.content(key, bytes)] == [7, 8, 9]


def test_a_finder_is_trained_again_only_for_other_boxes(guide, encoder, monkeypatch):
    def train(photos):
        return trained_finder(DetectorChoice.of("dense"), photos, encoder, None, None)

    trainings, real = [], DetectorChoice.train
    monkeypatch.setattr(DetectorChoice, "train", lambda *arguments: trainings.append(1) or real(*arguments))
    monkeypatch.setattr(head_training, "_FEWEST_STEPS", 2)
    monkeypatch.setattr(head_training, "_EPOCHS", 0)
    boxed = [replace(each, specimens=(Specimen("moth", (5, 5, 90, 90)),)) for each in guide.photos[:4]]
    first = train(boxed)
    assert finder_key(train([*boxed, *guide.photos[4:]])) == finder_key(first)
    assert len(trainings) == 1
    moved = replace(boxed[0], specimens=(Specimen("moth", (9, 9, 60, 60)),))
    assert finder_key(train([moved, *boxed[1:]])) != finder_key(first)
