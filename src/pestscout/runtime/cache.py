"""The folder that holds what can be made again: compiled networks and embeddings."""

import hashlib
import logging
import os
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs
from numpy.typing import NDArray

from pestscout.formats.atomic import replacing

logger = logging.getLogger(__name__)

_NETWORKS_KEPT = 24


def cache_folder() -> Path:
    return Path(os.environ.get("PESTSCOUT_CACHE") or platformdirs.user_cache_dir("pestscout"))


def kept_network(key: str) -> NDArray[np.uint8] | None:
    """None if it is missing or damaged."""
    path = _network_path(key)
    with suppress(OSError, ValueError):
        blob, checksum = _mapped(path)
        if checksum.tobytes() == _checksum(blob):
            with suppress(OSError):
                path.touch()
            return blob
        logger.warning("%s is damaged, so it is made again", path)
    return None


def keep_network(key: str, blob: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Gives it back, mapped from its file if that could be written."""
    path = _network_path(key)
    try:
        with replacing(path) as scratch, scratch.open("wb") as file:
            file.writelines([blob.data, _checksum(blob)])
        with suppress(OSError):  # Another run may be using them, or clearing them too.
            for stale in sorted(path.parent.glob("*.blob"), key=lambda kept: kept.stat().st_mtime)[:-_NETWORKS_KEPT]:
                stale.unlink()
        return _mapped(path)[0]
    except OSError as error:
        logger.warning("The compiled network could not be cached, so the next start is slow too: %s", error)
    return blob


def _network_path(key: str) -> Path:
    return cache_folder() / "networks" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.blob"


def _mapped(path: Path) -> list[NDArray[np.uint8]]:
    """The blob and its checksum."""
    return np.split(np.memmap(path, np.uint8, mode="c"), [-4])


def _checksum(blob: NDArray[np.uint8]) -> bytes:
    return zlib.crc32(blob.data).to_bytes(4)
