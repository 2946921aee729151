"""A file of records that only grows, and in which damage costs no more than the records that it touches."""

import json
import os
import sys
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from pestscout.errors import PestscoutError
from pestscout.formats.atomic import lock

_SECONDS_BETWEEN_SYNCS = 5
# Far over a photo with 20,000 boxes. A foreign file may have no line ends.
_LONGEST_LINE = 2**26


class Journal:
    """A record is a line: a checksum, then JSON. It is known by its offset in the file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._synced = time.monotonic()
        self.was_empty = not file.seek(0, os.SEEK_END)
        self.appended = 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        """Each whole record, after its offset."""
        offset = self._file.seek(0)
        for line in iter(partial(self._file.readline, _LONGEST_LINE), b""):
            if (record := _parsed(line)) is not None:
                yield offset, record
            offset += len(line)

    def append(self, record: Any) -> int:
        content = json.dumps(record, separators=(",", ":")).encode()
        line = _checksum(content) + content
        self._file.seek(0, os.SEEK_END)
        self._file.write(b"\n" + line)  # The line end comes first, to cut this record off from a torn one.
        self._file.flush()
        if time.monotonic() - self._synced > _SECONDS_BETWEEN_SYNCS:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()
        self.appended += 1
        return self._file.tell() - len(line)

    def read(self, offset: int) -> Any:
        self._file.seek(offset)
        if (record := _parsed(self._file.readline())) is None:
            raise PestscoutError(f"{self._file.name} was changed during the run; run the command again")
        return record


@contextmanager
def kept_journal(path: Path, output: object) -> Iterator[Journal]:
    """Held by one run at a time. It is removed when the block ends well, and otherwise stays for the next run."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise PestscoutError(f"{path} is in the way of the journal of {output}; move it")
    path.parent.mkdir(parents=True, exist_ok=True)
    file, is_spent = path.open("a+b"), False
    try:
        _hold(file, output)
        journal = Journal(file)
        try:
            yield journal
            is_spent = True
        finally:
            is_spent |= journal.was_empty and not journal.appended
    finally:
        with suppress(OSError):  # On a full disk, closing repeats the error that ended the run.
            file.close()
        if is_spent:
            path.unlink(missing_ok=True)


@contextmanager
def scratch_journal() -> Iterator[Journal]:
    with tempfile.TemporaryFile() as file:
        yield Journal(file)


def _hold(file: IO[bytes], output: object) -> None:
    with suppress(OSError):  # Where nothing can be locked, two runs append, and each reads only its own offsets.
        try:
            if sys.platform == "win32":
                import msvcrt

                file.seek(0)
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            lock(file)
        except (BlockingIOError, PermissionError):
            raise PestscoutError(f"another run is writing {output}; wait for it, or name another file") from None


def _checksum(content: bytes) -> bytes:
    return b"%08x " % zlib.crc32(content)


def _parsed(line: bytes) -> Any:
    content = line[9:].removesuffix(b"\n")
    return json.loads(content) if content and line[:9] == _checksum(content) else None
