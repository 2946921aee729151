"""What was computed from photos, kept by their content so that training never encodes a photo twice."""

import hashlib
import logging
import sqlite3
import threading
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

from pestscout.arrays import Floats
from pestscout.detectors.detector import Detector
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.locating import LocatingEncoder
from pestscout.errors import PhotoError
from pestscout.runtime.cache import cache_folder
from pestscout.runtime.network import load_network, weights_key

logger = logging.getLogger(__name__)

MOST_BYTES = 10**9
"""Some 70,000 crops with the default encoder. The oldest go first."""
_WRITES_BETWEEN_TRIMS = 2000
# Raise it with any change to decoding, cropping, locating, finding or training a finder that changes their answers.
_EDITION = 1


def photo_key(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise PhotoError(f"the file cannot be read: {(error.strerror or str(error)).lower()}") from error


def encoder_key(encoder: Encoder) -> str:
    """With the precision that it runs in here."""
    recipe = encoder.recipe()
    foreground = encoder.foreground if isinstance(encoder, LocatingEncoder) else None
    return _digest(recipe.key, recipe.side, encoder.small_side, foreground, load_network(recipe).precision)


def finder_key(finder: Detector | None) -> str:
    description, weights = finder.pack() if finder else ({}, {})
    return _digest(description, weights_key(weights))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr((_EDITION, parts)).encode()).hexdigest()


def _sealed(content: bytes) -> bytes:
    return content + zlib.crc32(content).to_bytes(4)


class Cache:
    """Any thread may call. One that fails is passed over, since it only saves time."""

    def __init__(self) -> None:
        self._lock, self._writes = threading.Lock(), 0
        self._path = cache_folder() / "embeddings.sqlite"
        self._database: sqlite3.Connection | None = None
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._database = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)
        self._query("PRAGMA journal_mode = WAL")
        self._query("PRAGMA synchronous = NORMAL")
        self._query("CREATE TABLE IF NOT EXISTS embeddings (key BLOB UNIQUE, vector BLOB)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._writes:
            self._trim()
        with self._lock:
            if self._database:
                self._database.close()
            self._database = None

    def numbers(self, key: object, make: Callable[[], Floats]) -> Floats:
        """Flat, in float32. The key's `repr` must differ whenever they would."""
        return np.frombuffer(self.content(key, lambda: make().astype(np.float32).tobytes()), np.float32)

    def content(self, key: object, make: Callable[[], bytes]) -> bytes:
        digest = _digest(key)
        # SQLite does not notice damage inside a value, so each ends in a checksum.
        for (stored,) in self._query("SELECT CAST(vector AS BLOB) FROM embeddings WHERE key = ?", digest):
            if stored and stored == _sealed(stored[:-4]):
                return bytes(stored[:-4])
        content = make()
        self._query("INSERT OR REPLACE INTO embeddings VALUES (?, ?)", digest, _sealed(content))
        self._writes += 1
        if self._writes % _WRITES_BETWEEN_TRIMS == 0:
            self._trim()
        return content

    def _trim(self) -> None:
        sizes = "SELECT rowid AS id, sum(length(vector)) OVER (ORDER BY rowid DESC) AS total FROM embeddings"
        self._query(f"DELETE FROM embeddings WHERE rowid IN (SELECT id FROM ({sizes}) WHERE total > ?)", MOST_BYTES)

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._database.execute(statement, values).fetchall() if self._database else []
            except sqlite3.Error as error:
                self._give_up(error)
                return []

    def _give_up(self, error: Exception) -> None:
        logger.warning("Going on without the cache %s, which is safe to delete: %s", self._path, error)
        self._database = None
