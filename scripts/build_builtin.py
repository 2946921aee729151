"""Rebuild the built-in model: python scripts/build_builtin.py ../shared/data [--pest-free FOLDER]

With a folder of pest-free photos the finder is trained anew. Without one it is kept, and only the naming is refitted.
docs/model-card.md says which photos its folders `train` and `look-alikes` hold.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pestscout
from pestscout.cli.terminal import reporting
from pestscout.defaults import DEFAULT_ENCODER, DEFAULT_METHOD
from pestscout.detectors.finder import Finder
from pestscout.detectors.general_scout import train_general_scout
from pestscout.detectors.training import train_finder
from pestscout.encoders.encoder import Encoder, resolve_encoder
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.photos import list_photos
from pestscout.guide import LabelledPhoto
from pestscout.model import BUILTIN_PATH
from pestscout.training.embedding import embed_photos
from pestscout.training.merging import merge
from pestscout.training.models import fit_model

GUIDES = ("crop-pests", "moths", "butterflies")
# As many as keep the file under 15 MB.
EXAMPLES_KEPT = 30


def train_on_close_ups(boxed: Sequence[LabelledPhoto], pest_free: Path, encoder: Encoder) -> Finder:
    look_alikes = [LabelledPhoto(path, ()) for path in list_photos(pest_free / "look-alikes")]
    finder = train_finder([*boxed, *_pest_free_photos(pest_free)], encoder, None, look_alikes)
    assert finder
    return finder


def build_finder(boxed: Sequence[LabelledPhoto], pest_free: Path, encoder: Encoder) -> Finder:
    scout = train_general_scout([photo for photo in (*boxed, *_pest_free_photos(pest_free)) if photo.split == "train"])
    return replace(train_on_close_ups(boxed, pest_free, encoder), general_scout=scout)


def _pest_free_photos(pest_free: Path) -> list[LabelledPhoto]:
    """Every fifth is for validation."""
    paths = list_photos(pest_free / "train")
    return [LabelledPhoto(path, (), "train" if number % 5 else "val") for number, path in enumerate(paths)]


def main(data: Path, pest_free: Path | None) -> None:
    guides, encoder = [read_guide(data / name, with_test=False) for name in GUIDES], resolve_encoder(DEFAULT_ENCODER)
    boxed = [photo for guide in guides for photo in guide.photos if photo.boxed]
    finder = build_finder(boxed, pest_free, encoder) if pest_free else pestscout.load().finder
    examples = merge([embed_photos(guide.species, guide.photos, encoder, finder) for guide in guides])
    model = fit_model(examples, encoder, finder, DEFAULT_METHOD)
    replace(model, examples=model.examples.at_most(EXAMPLES_KEPT)).save(BUILTIN_PATH)
    print(f"Wrote {BUILTIN_PATH}: {len(model.species)} species, {BUILTIN_PATH.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--pest-free", type=Path)
    with reporting():
        main(**vars(parser.parse_args()))
