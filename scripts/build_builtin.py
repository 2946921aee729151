"""Rebuild the built-in model: python scripts/build_builtin.py ../shared/data [--field FOLDER] [--pest-free FOLDER]

Without the field photos, the embeddings that the model keeps of them stand in. Without the pest-free photos, its
finder is kept. docs/model-card.md says what the two folders hold.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from builtin_data import builtin_examples, read_guides

import pestscout
from pestscout.cli.terminal import reporting
from pestscout.defaults import DEFAULT_ENCODER, DEFAULT_METHOD
from pestscout.detectors.finder import Finder
from pestscout.detectors.general_scout import train_general_scout
from pestscout.detectors.training import train_finder
from pestscout.encoders.encoder import Encoder, resolve_encoder
from pestscout.formats.model_file import write_model_file
from pestscout.formats.photos import list_photos
from pestscout.guide import LabelledPhoto
from pestscout.methods import MethodChoice
from pestscout.model import BUILTIN_PATH
from pestscout.packing import pack
from pestscout.training.models import fit_model

# Of each species at each stage: as many as keep the file under 15 MB.
_EXAMPLES_KEPT = 19
# Crop pests are harder than the other species. On their held-out photos, this names a little over four in five.
_LEAST_NAMED = 0.925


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


def main(data: Path, field: Path | None, pest_free: Path | None) -> None:
    guides, encoder = read_guides(data), resolve_encoder(DEFAULT_ENCODER)
    boxed = [photo for guide in guides for photo in guide.photos if photo.boxed]
    finder = build_finder(boxed, pest_free, encoder) if pest_free else pestscout.load().finder
    examples = builtin_examples(guides, field, encoder)
    model = fit_model(examples, encoder, finder, MethodChoice.of(DEFAULT_METHOD, changes={"least_named": _LEAST_NAMED}))
    write_model_file(BUILTIN_PATH, *pack(encoder, model.namer, finder, examples.at_most(_EXAMPLES_KEPT), coarse=True))
    print(f"Wrote {BUILTIN_PATH}: {len(model.species)} species, {BUILTIN_PATH.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--field", type=Path)
    parser.add_argument("--pest-free", type=Path)
    with reporting():
        main(**vars(parser.parse_args()))
