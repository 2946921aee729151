"""Finding photos in folders, and cutting upright regions from them with as little decoding as will do."""

import heapq
import logging
import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.errors import PestscoutError
from pestscout.formats import bitmaps
from pestscout.formats.bitmaps import Bitmap
from pestscout.formats.orientation import turn_upright, turned_size, upright_to_stored

logger = logging.getLogger(__name__)

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
    | {".avif", ".heic", ".heif"}
)
# Annotations, which training must not open in a test split, and the thumbnails of videos.
_SETTLED_SUFFIXES = PHOTO_SUFFIXES | {".xml", ".txt", ".json", ".thm"}
DRAWN_SUFFIX = ".labelled.jpg"
"""Ends the name of a drawn photo. Listing skips these, or a second run would count each specimen twice."""


class StoredPhoto(ABC):
    """A photo in object storage. Its `repr` changes when it does."""

    __slots__ = ()

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def read_bytes(self) -> bytes: ...


PhotoSource = str | os.PathLike[str] | Image.Image | NDArray[Any] | StoredPhoto
Photos = PhotoSource | Iterable[PhotoSource]
"""A photo or a folder, or several."""

_LARGE_PIXELS = 30_000_000
_large_photo = threading.Lock()
# Pillow first shrinks by a cheap whole factor, leaving this much to the bicubic filter. At 3 the two look the same.
_REDUCING_GAP = 3.0


def as_sources(photos: Photos) -> list[PhotoSource]:
    return [photos] if isinstance(photos, str | os.PathLike | Image.Image | np.ndarray | StoredPhoto) else list(photos)


def expand_folders(
    photos: Photos, list_stored: Callable[[PhotoSource], Sequence[StoredPhoto] | None] = lambda source: None
) -> list[PhotoSource]:
    """Each folder is replaced by the photos under it, less those that are listed already."""
    given = as_sources(photos)

    def identity(photo: str | StoredPhoto) -> str:
        if isinstance(photo, StoredPhoto):
            return photo.label
        return photo if os.path.isabs(photo) else os.path.join(os.getcwd(), photo)  # noqa: PTH109, PTH117, PTH118

    listed = {str(Path(source).absolute()) for source in given if isinstance(source, str | os.PathLike)}
    sources: list[PhotoSource] = []
    empty = []
    for number, source in enumerate(given, start=1):
        found: Sequence[str | StoredPhoto] | None = list_stored(source)
        if found is None and isinstance(source, str | os.PathLike) and os.path.isdir(source):  # noqa: PTH112
            found = _photo_paths(Path(source))
        if found is None:
            sources.append(source)
            continue
        if not found:
            empty.append(str(source))
        sources += (photo for photo in found if identity(photo) not in listed)
        if number < len(given):
            listed.update(map(identity, found))
    if empty and not sources:
        raise PestscoutError(f"there are no photos in {', '.join(empty)}")
    return sources


def list_photos(folder: Path) -> list[Path]:
    """Every photo under `folder`, sorted. A folder that links reach by several routes is listed once."""
    return list(map(Path, _photo_paths(folder)))


def in_folder_order(path: str) -> str:
    """A key that sorts text as `Path`s are sorted, part by part."""
    return os.path.normcase(path).replace(os.sep, "\0")


def is_listed_by_name(path: str) -> bool:
    """For a path within a folder, in a place where each look at a file's content would be a request."""
    return _suffix(path) in PHOTO_SUFFIXES and not path.endswith(DRAWN_SUFFIX) and all(map(_is_shown, path.split("/")))


def _photo_paths(folder: Path) -> list[str]:
    """As text, which takes a fraction of the time and memory of `Path`s."""
    by_folder: list[list[str]] = []
    visited = set(map(str, folder.resolve().parents))  # A link to one of these is a loop too.
    tops = [folder]  # Links wait their turn here, so that a folder is listed under its own name where possible.
    for top in tops:
        for parent, folders, files in os.walk(top, onerror=_warn_of_unreadable):
            here = Path(parent)
            if (real := str(here.resolve())) in visited:
                folders.clear()
                continue
            visited.add(real)
            folders[:] = sorted(filter(_is_shown, folders))
            tops += [here / name for name in folders if (here / name).is_symlink()]
            start = str(here / "_")[:-1]
            by_folder.append([start + name for name in sorted(_photos_among(here, files), key=in_folder_order)])
    return list(heapq.merge(*by_folder, key=in_folder_order))


def _photos_among(folder: Path, names: list[str]) -> list[str]:
    names = [name for name in names if _is_shown(name) and not name.endswith(DRAWN_SUFFIX)]
    photos = [name for name in names if _suffix(name) in PHOTO_SUFFIXES]
    others = [folder / name for name in names if _suffix(name) not in _SETTLED_SUFFIXES]
    # `a.jpg.bak` and `a.jpg_original` are copies of `a.jpg`.
    stems = {name.rpartition(".")[0] for name in photos if others}
    return photos + [
        file.name for file in others if stems.isdisjoint((file.stem, Path(file.stem).stem)) and _is_photo(file)
    ]


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _suffix(name: str) -> str:
    _, dot, ending = name.rpartition(".")
    return dot + ending.lower()


def _is_photo(file: Path) -> bool:
    """By its first bytes. TIFF is not looked for, since cameras' raw files start like it."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return bool(re.match(rb"(?s)\xff\xd8\xff|\x89PNG|RIFF....WEBP|....ftyphei[cx]", content.read(12)))
    return False


def _warn_of_unreadable(error: OSError) -> None:
    logger.warning("Skipped the folder %s: %s", error.filename, error.strerror)


class Photo:
    """A photo whose pixels are decoded when first needed. Use each from one thread at a time."""

    def __init__(
        self, size: tuple[int, int], orientation: int, pending_orientation: int, decode: Callable[[float], Bitmap]
    ) -> None:
        self.size = size
        """Width and height, upright and at full size."""
        self.orientation = orientation
        """The EXIF orientation, 1 to 8."""
        self._pending_orientation = pending_orientation  # The part of turning that the decoder leaves to us.
        self._decode = decode
        self._bitmap: Bitmap | None = None

    @property
    def stored_size(self) -> tuple[int, int]:
        """Width and height as seen by a program that ignores the orientation."""
        return turned_size(self.size, self.orientation)

    def render(self, regions: Floats, side: int) -> Pixels:
        """Stretch each of (n, 4) xyxy regions of the upright, full-size photo to a square: (n, side, side, 3) RGB."""
        squares = np.empty((len(regions), side, side, 3), dtype=np.uint8)
        if len(regions):
            regions = boxes.clip(regions, self.size)
            bitmap = self._bitmap_within(float((regions[:, 2:] - regions[:, :2]).min()) / side)
            for square, region in zip(squares, regions, strict=True):
                square[:] = np.asarray(self._cut(bitmap, region, (side, side)))
        return squares

    def reduced(self, region: Floats, reduction: int) -> Pixels:
        """The part of an xyxy region that lies in the photo, `reduction` times smaller: (height, width, 3) RGB."""
        region = boxes.clip(region, self.size)
        width, height = np.ceil(boxes.sides(region) / reduction).astype(int).tolist()
        return np.asarray(self._cut(self._bitmap_within(reduction), region, (width, height)))

    def upright(self, max_side: int) -> Image.Image:
        """A new RGB picture of the whole photo, shrunk if its long side is over `max_side`."""
        reduction = max(max(self.size) / max_side, 1)
        width, height = (max(round(length / reduction), 1) for length in self.size)
        return self._cut(self._bitmap_within(reduction), boxes.whole(self.size)[0], (width, height))

    def _bitmap_within(self, reduction: float) -> Bitmap:
        """The pixels, shrunk by no more than `reduction`."""
        reduction = max(reduction, 1)
        if self._bitmap is None or self._bitmap.reduction > reduction:
            self._bitmap = None  # Freed first: of a large scan, both would not fit.
            self._bitmap = self._decode(reduction)
        return self._bitmap

    def _cut(self, bitmap: Bitmap, region: Floats, size: tuple[int, int]) -> Image.Image:
        """Cut from the bitmap as it is stored and turn the result, which is far smaller."""
        stored = upright_to_stored(region, self._pending_orientation, self.size) / bitmap.reduction
        left, top, right, bottom = boxes.clip(stored, bitmap.image.size).tolist()
        cut = bitmap.image.resize(
            turned_size(size, self._pending_orientation),
            Image.Resampling.BICUBIC,
            box=(left, top, right, bottom),
            reducing_gap=_REDUCING_GAP,
        )
        return turn_upright(cut if cut.mode == "RGB" else cut.convert("RGB"), self._pending_orientation)


def turn_for(photo: Photo) -> AbstractContextManager[object]:
    """Large photos take turns, so that memory does not grow with the number of cores."""
    return _large_photo if photo.size[0] * photo.size[1] > _LARGE_PIXELS else nullcontext()


def open_photo(source: PhotoSource) -> Photo:
    """Of a file only the header is read, so `render` and `upright` may raise `PhotoError` too."""
    if isinstance(source, str | os.PathLike | StoredPhoto):
        file = source.read_bytes() if isinstance(source, StoredPhoto) else Path(source).absolute()
        return Photo(*bitmaps.read_header(file), partial(bitmaps.decode, file))
    image = source if isinstance(source, Image.Image) else bitmaps.from_array(source)
    bitmap, orientation = bitmaps.from_image(image)
    return Photo(turned_size(bitmap.image.size, orientation), orientation, orientation, lambda _: bitmap)
