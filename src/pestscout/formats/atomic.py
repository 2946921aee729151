"""Writing a file so that a kill or a full disk leaves the earlier one whole."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO

from pestscout.errors import PestscoutError

_DISK_FULL = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


def check_writable(path: Path) -> None:
    """So that a long job can be refused before it starts."""
    home = next(parent for parent in path.absolute().parents if parent.exists())
    if not (home.is_dir() and os.access(home, os.W_OK)):
        raise PestscoutError(f"{path} cannot be written: {home} is not a folder that you may write to")
    if path.is_file():
        try:
            path.open("rb+").close()
        except PermissionError:
            raise PestscoutError(f"{path} cannot be replaced: it is read-only, or open in Excel") from None
    elif path.exists():  # The finished file would take the place of `/dev/null` itself.
        raise PestscoutError(f"{path} cannot be written: it is a folder, a device or a pipe; name a file")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _clear_abandoned(path.parent.absolute())
    scratch = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with scratch.open("wb") as held:
            with suppress(OSError):  # Where nothing can be locked, nothing is cleared either.
                lock(held)
            yield scratch
            os.fsync(held.fileno())
            with suppress(OSError):
                shutil.copymode(path, scratch)
            if sys.platform == "win32":
                held.close()
            scratch.replace(path)
    except OSError as error:
        if str(scratch) in (error.filename, error.filename2) or (error.errno in _DISK_FULL and not error.filename):
            error.filename = str(path)
        raise
    finally:
        _remove(scratch)


def spool_of(scratch: Path) -> Path:
    """The name for a folder of further scratch files, which is removed with this one."""
    return scratch.with_suffix(".spool")


def lock(file: IO[bytes]) -> None:
    """Until it is closed or the process dies. Windows needs no lock, since it will not delete an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@cache
def _clear_abandoned(folder: Path) -> None:
    """Remove what killed runs left, and not what a live one is writing."""
    for scratch in folder.glob(f".{'[0-9a-f]' * 16}.partial"):
        with suppress(OSError):
            with scratch.open("rb+") as file:
                lock(file)
            _remove(scratch)


def _remove(scratch: Path) -> None:
    scratch.unlink(missing_ok=True)
    shutil.rmtree(spool_of(scratch), ignore_errors=True)
