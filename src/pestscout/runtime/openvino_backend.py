"""Running a network on the CPU through OpenVINO: compiled once, and kept in the cache."""

import hashlib
import logging
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import openvino as ov

from pestscout.formats.atomic import replacing
from pestscout.runtime.cache import cache_folder
from pestscout.runtime.compiled_network import RANGES_PATH, Blob, CompiledNetwork, core, stream_settings
from pestscout.runtime.network import Recipe

logger = logging.getLogger(__name__)

_NETWORKS_KEPT = 24


def load_compiled(recipe: Recipe) -> CompiledNetwork:
    path = _cache_path(recipe)
    with suppress(OSError, ValueError):  # One that is missing or damaged is made again.
        blob, checksum = _mapped(path)
        if checksum.tobytes() == _checksum(blob):
            with suppress(OSError):
                path.touch()
            network = CompiledNetwork(blob)
            network.wake()
            return network
        logger.warning("%s is damaged, so it is made again", path)
    from pestscout.runtime.compiling import compile_network, release_memory  # Imports torch.

    blob = compile_network(recipe)
    release_memory()
    try:
        _store(path, blob)
        blob, _ = _mapped(path)
    except OSError as error:
        logger.warning("The compiled network could not be cached, so the next start is slow too: %s", error)
    return CompiledNetwork(blob)


def _mapped(path: Path) -> list[Blob]:
    """The blob and its checksum."""
    return np.split(np.memmap(path, np.uint8, mode="c"), [-4])


def _cache_path(recipe: Recipe) -> Path:
    processor = [core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    ranges = recipe.int8 and zlib.crc32(RANGES_PATH.read_bytes())
    key = repr((recipe.key, recipe.side, ranges, ov.get_version(), processor, stream_settings()))
    return cache_folder() / "networks" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.blob"


def _checksum(blob: Blob) -> bytes:
    return zlib.crc32(blob.data).to_bytes(4)


def _store(path: Path, blob: Blob) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines([blob.data, _checksum(blob)])
    with suppress(OSError):  # Another run may be using them, or clearing them too.
        for stale in sorted(path.parent.glob("*.blob"), key=lambda kept: kept.stat().st_mtime)[:-_NETWORKS_KEPT]:
            stale.unlink()
