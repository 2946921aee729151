"""Everything but the photo that decides a photo's rows."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pestscout.detectors.finder import Finder
from pestscout.examples import NO_EXAMPLES
from pestscout.formats.model_file import Arrays
from pestscout.identification import Identifier
from pestscout.model import Model
from pestscout.packing import pack, unpack
from pestscout.runtime.network import load_network

_PACKAGE = Path(__file__).parents[1]
_LIBRARIES = ("numpy", "openvino", "pillow", "torch")


@dataclass(frozen=True)
class Request:
    model: Model
    whole: bool = False
    only: tuple[str, ...] | None = None
    crop: str | None = None

    @cached_property
    def identifier(self) -> Identifier:
        return self.model.identifier(self.whole, self.only, self.crop)

    @cached_property
    def packed(self) -> tuple[str, Arrays]:
        """As in a model file, less the examples, which only training reads."""
        model = self.model
        description, arrays = pack(
            model.encoder, model.namer, model.finder, NO_EXAMPLES.relabelled(model.namer.species, [])
        )
        return json.dumps([description, self.whole, self.only, self.crop]), arrays

    @classmethod
    def unpacked(cls, text: str, arrays: Arrays) -> "Request":
        description, whole, only, crop = json.loads(text)
        return cls(Model(*unpack(description, arrays)), whole, None if only is None else tuple(only), crop)

    def fingerprint(self) -> str:
        text, arrays = self.packed
        digest = hashlib.sha256((code_digest() + text).encode())
        for name, values in sorted(arrays.items()):
            digest.update(repr((name, values.dtype, values.shape)).encode())
            digest.update(np.ascontiguousarray(values).data)
        return digest.hexdigest()

    @cached_property
    def back_end(self) -> str:
        """What this machine adds: each network's precision, its processor's instructions, and the libraries."""
        from importlib.metadata import version

        encoder, finder = self.identifier.encoder, self.identifier.finder
        recipes = [replace(encoder, side=side).recipe() for side in (encoder.side, encoder.small_side) if side]
        recipes += finder.recipes if isinstance(finder, Finder) else []  # The published detectors keep to float32.
        precisions = [load_network(recipe).precision for recipe in recipes]
        build: Any = np.show_config(mode="dicts")
        parts = precisions, build["SIMD Extensions"], list(map(version, _LIBRARIES))
        return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@cache
def code_digest() -> str:
    """Of pestscout itself. Its version number stays the same from one commit to the next."""
    digest = hashlib.sha256()
    for file in sorted([*_PACKAGE.rglob("*.py"), *_PACKAGE.glob("*.csv")]):
        digest.update(file.read_bytes())
    return digest.hexdigest()
