"""The photos of a run. A million are a million strings: each `Job` is made when it is asked for."""

import os
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import overload

import numpy as np

from pestscout.arrays import Integers
from pestscout.formats.drawing import DrawingFolder
from pestscout.formats.photos import PhotoSource, StoredPhoto
from pestscout.identification import Job, label_of


@dataclass(frozen=True)
class Jobs(Sequence[Job]):
    sources: Sequence[PhotoSource]
    drawings: Sequence[str]
    """A path for each source, or none."""
    numbers: Integers
    """The places in `sources` of those that belong to it."""

    @classmethod
    def of(cls, sources: Sequence[PhotoSource], draw: Path | None = None) -> "Jobs":
        drawings = []
        if draw:
            folder = DrawingFolder(draw)
            drawings = [str(folder.claim(each.label if isinstance(each, StoredPhoto) else each)) for each in sources]
        return cls(sources, drawings, np.arange(len(sources)))

    def only(self, numbers: Integers) -> "Jobs":
        return replace(self, numbers=numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    @overload
    def __getitem__(self, place: int) -> Job: ...

    @overload
    def __getitem__(self, place: slice) -> list[Job]: ...

    def __getitem__(self, place: int | slice) -> Job | list[Job]:
        if isinstance(place, slice):  # A plain list, which can go to another process without all the rest.
            return [self[each] for each in range(len(self))[place]]
        source = self.sources[number := int(self.numbers[place])]
        label = source.label if isinstance(source, StoredPhoto) else label_of(source, number)
        return Job(label, source, Path(self.drawings[number]) if self.drawings else None)


def stamp_of(source: PhotoSource) -> str:
    """Tells a file from any other, and from itself before a change. What is no file equals nothing."""
    if isinstance(source, StoredPhoto):
        return repr(source)
    if isinstance(source, str | os.PathLike):
        with suppress(OSError, ValueError):
            status = os.stat(source)  # noqa: PTH116
            return repr((os.path.abspath(source), status.st_size, status.st_mtime_ns))  # noqa: PTH100
    return secrets.token_hex()
