"""Photos and results in object storage, named by the URIs of `pyarrow.fs`."""

import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from pestscout.errors import PestscoutError, PhotoError
from pestscout.formats.parquet import require_pyarrow
from pestscout.formats.photos import PhotoSource, StoredPhoto, in_folder_order, is_listed_by_name


def is_uri(location: object) -> bool:
    return isinstance(location, str) and bool(re.match(r"[a-z][a-z0-9+]+://", location))


@dataclass(frozen=True)
class Stored:
    """An object, or a folder of them."""

    uri: str
    path: str
    """Within its file system."""

    @classmethod
    def at(cls, uri: str) -> "Stored":
        return cls(uri, _open(uri)[1])

    @property
    def label(self) -> str:
        return _label(self.uri)

    @property
    def system(self) -> Any:
        return _open(self.uri)[0]

    @property
    def is_local(self) -> bool:
        return bool(self.system.type_name == "local")

    def check_replaceable(self, is_earlier_output: Callable[[IO[bytes]], bool]) -> None:
        with _explained(self.uri):
            if (info := self.system.get_file_info(self.path)).type.name == "Directory":
                raise PestscoutError(f"{self.label} is a folder; name a results file")
            if info.size:
                with self.system.open_input_file(self.path) as file:
                    if not is_earlier_output(file):
                        raise PestscoutError(f"{self.label} is no earlier result, so it is not replaced")
            scratch = self._scratch()  # Only a write shows that one is allowed.
            self.system.open_output_stream(scratch).close()
            self.system.delete_file(scratch)

    def replace_with(self, file: Path) -> None:
        """By way of another name, since pyarrow completes an upload that is cut short."""
        from pyarrow import fs

        with _explained(self.uri):
            scratch = self._scratch()
            try:
                fs.copy_files(str(file.absolute()), scratch, fs.LocalFileSystem(), self.system)
                self.system.move(scratch, self.path)
            except BaseException:
                with suppress(OSError):
                    self.system.delete_file(scratch)
                raise

    def _scratch(self) -> str:
        return f"{self.path.rpartition('/')[0]}/.{secrets.token_hex(8)}.partial"


@dataclass(frozen=True, slots=True)
class _Object(StoredPhoto):
    top: Stored
    tail: str
    """What follows the path of `top`."""
    size: int
    changed_ns: int

    @property
    def label(self) -> str:
        return self.top.label + self.tail

    def read_bytes(self) -> bytes:
        try:
            # `open_input_stream` would unpack by the suffix.
            with self.top.system.open_input_stream(self.top.path + self.tail, compression=None) as stream:
                return bytes(stream.read())
        except FileNotFoundError as error:
            raise PhotoError("the file does not exist") from error
        except OSError as error:
            raise PhotoError(
                f"the file cannot be read: {os.strerror(error.errno).lower() if error.errno else error}"
            ) from error


def list_stored_photos(source: PhotoSource) -> Sequence[StoredPhoto] | None:
    """The photo at a URI, or those under it, in a folder's order. None for what is no URI."""
    if not (isinstance(source, str) and is_uri(source)):
        return None
    top = Stored(source, Stored.at(source).path.rstrip("/"))
    from pyarrow import fs

    with _explained(source):
        if (info := top.system.get_file_info(top.path)).type != fs.FileType.Directory:
            return [_Object(top, "", info.size, info.mtime_ns)]
        infos = top.system.get_file_info(fs.FileSelector(top.path, recursive=True))
    objects = (
        _Object(top, each.path.removeprefix(top.path), each.size, each.mtime_ns) for each in infos if each.is_file
    )
    if not (photos := [each for each in objects if is_listed_by_name(each.tail)]):
        raise PestscoutError(f"there are no photos in {top.label}")
    photos.sort(key=lambda each: in_folder_order(each.tail))
    return photos


@cache
def _open(uri: str) -> tuple[Any, str]:
    require_pyarrow(f"reaching {_label(uri)}")
    # Unless told otherwise, the S3 client asks a cloud's metadata server for a region and credentials.
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    from pyarrow import fs

    with _explained(uri):
        system, path = fs.FileSystem.from_uri(uri)
    return system, path


@cache
def _label(uri: str) -> str:
    """Without a password or options, which do not belong in results or messages."""
    return re.sub(r"(?<=://)[^/@:]*:(?!\d+/)[^@]*@", "", uri, count=1).partition("?")[0].rstrip("/")


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise PestscoutError(f"{_label(uri)} cannot be used: {str(error).replace(uri, _label(uri))}") from None
