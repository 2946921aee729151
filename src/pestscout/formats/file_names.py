"""Names for files that are made from photos of many folders and lie together in one."""

import filecmp
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, islice
from pathlib import Path


def stems_for(original: Path) -> Iterator[str]:
    """For `west/a.jpg`, without end: `a`, `west_a`, `west_a_2`, ..."""

    def cut(name: str, most_bytes: int) -> str:
        return name.encode(errors="ignore")[:most_bytes].decode(errors="ignore").lstrip(".~")  # These hide a file.

    # Cut to leave room for the rest within the 255 bytes of a file name.
    stem = cut(original.stem, 160) or "photo"
    with_folder = f"{cut(original.absolute().parent.name[:16], 64)}_{stem}"
    return chain([stem, with_folder], (f"{with_folder}_{number}" for number in count(2)))


def originals_of(copies: Sequence[Path], photos: Sequence[Path]) -> set[Path]:
    """Those of `photos` that one of `copies` is named after and equals, byte for byte."""
    by_stem: dict[str, list[Path]] = {}
    for copy in copies if photos else ():
        for stem in {copy.stem, re.sub(r"_\d+$", "", copy.stem)}:
            by_stem.setdefault(stem, []).append(copy)

    def is_original(photo: Path) -> bool:
        namesakes = (copy for stem in islice(stems_for(photo), 2) for copy in by_stem.get(stem, ()))
        with suppress(OSError):
            return any(filecmp.cmp(photo, copy, shallow=False) for copy in namesakes)
        return False

    return set(filter(is_original, photos if by_stem else ()))
