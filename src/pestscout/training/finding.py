"""Training a finder once for the same boxes, so that a guide's table can change without the wait."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy

from pestscout.detectors import DETECTORS, DetectorChoice
from pestscout.detectors.detector import Detector
from pestscout.detectors.published.kinds import PUBLISHED
from pestscout.encoders.encoder import Encoder
from pestscout.errors import PhotoError
from pestscout.guide import LabelledPhoto
from pestscout.training.cache import Cache, encoder_key, finder_key, photo_key


def trained_finder(
    choice: DetectorChoice,
    photos: Sequence[LabelledPhoto],
    encoder: Encoder,
    start: Detector | None,
    plots: Path | None,
) -> Detector | None:
    # The published detectors keep checkpoints of their own.
    if choice.name in PUBLISHED or plots or not any(len(photo.xyxy) for photo in photos):
        return choice.train(photos, encoder, start, plots)
    boxed = [(_content_key(photo), photo.specimens, photo.split) for photo in photos if photo.boxed]
    key = "finder", choice, boxed, encoder_key(encoder), finder_key(start)
    with Cache() as cache:
        finder = _unpacked(cache.content(key, lambda: _packed(choice.train(photos, encoder, start))))
    return finder and finder.located(encoder)


def _content_key(photo: LabelledPhoto) -> str | None:
    with suppress(PhotoError):  # It is reported when the photo's specimens are embedded.
        return photo_key(photo.path)
    return None


def _packed(finder: Detector | None) -> bytes:
    description, arrays = finder.pack() if finder else (None, {})
    contiguous = {name: np.ascontiguousarray(values) for name, values in arrays.items()}
    return json.dumps(description).encode() + b"\n" + safetensors.numpy.save(contiguous)


def _unpacked(content: bytes) -> Detector | None:
    line, _, arrays = content.partition(b"\n")
    description = json.loads(line)
    return DETECTORS[description["name"]].unpack(description, safetensors.numpy.load(arrays)) if description else None
