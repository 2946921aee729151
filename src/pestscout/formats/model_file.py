"""The container of a model: one safetensors file, with everything but the arrays as JSON in its header."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from pestscout.arrays import half_rounded
from pestscout.errors import ModelError, PestscoutError
from pestscout.formats.atomic import check_writable, replacing
from pestscout.formats.layout import OTHER_SUFFIXES
from pestscout.formats.outputs import holds_weights, is_model_file, is_photo
from pestscout.formats.photos import PHOTO_SUFFIXES

FORMAT_VERSION = 4
Arrays = dict[str, NDArray[Any]]
_INPUT_SUFFIXES = {*PHOTO_SUFFIXES, *OTHER_SUFFIXES, ".jsonl", ".parquet", ".mat", ".pt", ".pth", ".db", ".sqlite"}


def check_model_path(path: Path) -> None:
    """Refuse a path where writing a model would fail, or would destroy an input or a result."""
    if path.is_dir():
        raise PestscoutError(f"{path} is a folder; name a model file, such as {path / 'model.pestscout'}")
    check_writable(path)
    if not path.is_file() or is_model_file(path):
        return
    if path.suffix.lower() in _INPUT_SUFFIXES or holds_weights(path) or is_photo(path):
        raise PestscoutError(f"{path} exists and is no pestscout model, so it is not replaced; name another file")


def write_model_file(path: Path, description: Mapping[str, Any], arrays: Arrays) -> None:
    check_model_path(path)
    stored = {name: np.ascontiguousarray(_narrowed(values)) for name, values in arrays.items()}
    header = {"format": FORMAT_VERSION, "checksum": _checksum(json.dumps(description), stored), "model": description}
    # Under one key, because safetensors writes several in an order that changes from run to run.
    content = safetensors.numpy.save(stored, {"pestscout": json.dumps(header)})
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read_model_file(path: Path) -> tuple[dict[str, Any], Arrays]:
    if not path.is_file():
        raise ModelError(f"there is no model file {path}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(text := file.metadata()["pestscout"])
            if header["format"] > FORMAT_VERSION:
                raise ModelError(
                    f"{path} was made by a newer pestscout (format {header['format']}); upgrade to open it"
                )
            stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        # The description ends the header. Writing it out again would take longer than reading it did.
        if _checksum(text.partition('"model": ')[2][:-1], stored) != header["checksum"]:
            raise ModelError(f"{path} is damaged: its content does not match its checksum")
    except (safetensors.SafetensorError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is not a pestscout model, or is damaged") from error
    return header["model"], {name: _widened(values) for name, values in stored.items()}


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        lossless = values.dtype == np.float32 and np.array_equal(values, half_rounded(values))
    return values.astype(np.float16) if lossless else values


def _widened(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.float32) if values.dtype == np.float16 else values


def _checksum(description: str, stored: Arrays) -> int:
    checksum = zlib.crc32(description.encode())
    for name in sorted(stored):
        checksum = zlib.crc32(stored[name].ravel().view(np.uint8).data, checksum)
    return checksum
