"""Where a photo's new annotation goes, so that it replaces none and outranks none that is there."""

import filecmp
import shutil
from collections import defaultdict
from pathlib import Path

from pestscout.formats.annotations.pairing import Pairing
from pestscout.formats.annotations.yolo import is_class_file
from pestscout.formats.atomic import replacing
from pestscout.formats.file_names import stems_for
from pestscout.formats.guide_folder import TABLE_NAMES
from pestscout.formats.layout import FileIndex, list_other_files, places_in
from pestscout.formats.photos import DRAWN_SUFFIX, PHOTO_SUFFIXES, list_photos
from pestscout.guide import name_key


class Destination:
    """A folder that becomes a guide: each annotation lies beside its photo, or beside a copy of one from elsewhere."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        photos, others = places_in(folder, list_photos(folder)), places_in(folder, list_other_files(folder))
        self.class_files = [file for file in others if is_class_file(file)]
        self._annotated = set(Pairing(FileIndex(photos), others, with_test=True).annotations)
        self._inside = {_real(photo): photo for photo in photos}
        self._photos: dict[Path, list[Path]] = defaultdict(list)
        for photo in photos:
            self._photos[_stem_key(photo)].append(photo)
        self._label_files = {_stem_key(file) for file in others if others[file].suffix in (".xml", ".txt")}
        self._taken: set[Path] = set()

    def claim(self, photo: Path) -> Path | None:
        """The photo or its copy in the folder. None if it has an annotation already, in any format."""
        placed = self._inside.get(_real(photo)) or self._place_of_copy(photo)
        if placed in self._annotated or (_stem_key(placed) in self._label_files and not _is_reserved(placed)):
            return None
        if not placed.exists():
            with replacing(placed) as scratch:
                shutil.copyfile(photo, scratch)
        self._annotated.add(placed)
        return placed

    def can_share_name(self, photo: Path) -> bool:
        """Whether a file of the photo's name with another suffix would be taken for its annotation."""
        return len(self._photos.get(_stem_key(photo), ())) < 2 and not _is_reserved(photo)

    def _place_of_copy(self, photo: Path) -> Path:
        """Where an earlier run put it, or else the first free name."""

        def is_usable(place: Path) -> bool:
            if _stem_key(place) in self._taken or _is_reserved(place):
                return False
            if place.exists():
                return place.is_file() and filecmp.cmp(photo, place, shallow=False)
            return _stem_key(place) not in self._photos

        # The content decides how a photo is read, but its suffix decides whether a guide lists it.
        suffix = photo.suffix if photo.suffix.lower() in PHOTO_SUFFIXES else ".jpg"
        names = (f"{stem}{suffix}".replace(DRAWN_SUFFIX, ".jpg") for stem in stems_for(photo))
        place = next(filter(is_usable, (self.folder / name for name in names)))
        self._taken.add(_stem_key(place))
        return place


def _real(photo: Path) -> Path:
    """A link to a photo counts as lying where the link does."""
    return photo.parent.resolve() / photo.name


def _stem_key(file: Path) -> Path:
    # Windows and macOS take names that differ only by case as one.
    return file.with_name(file.stem.casefold())


def _is_reserved(photo: Path) -> bool:
    """Whether its label file would pass for a list of classes or a table, or be passed over as a lock file."""
    is_table = any(name_key(photo.stem) in names for names in TABLE_NAMES.values())
    return is_table or is_class_file(photo.with_suffix(".txt")) or photo.name.startswith("~")
