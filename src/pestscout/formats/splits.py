"""Splits that are given by lists of photos, or by a YOLO `data.yaml`."""

import logging
import re
from dataclasses import replace
from pathlib import Path

from pestscout.formats.layout import FileIndex, Place, is_structural, split_in, strictest
from pestscout.formats.photos import PHOTO_SUFFIXES
from pestscout.formats.spelling import tidy
from pestscout.formats.text_files import read_text
from pestscout.guide import Split

logger = logging.getLogger(__name__)

_UP_TO_SUFFIX = re.compile(rf".*?({'|'.join(map(re.escape, sorted(PHOTO_SUFFIXES)))})(?=[\s,;\"]|$)", re.IGNORECASE)


class Splits:
    """The split of each photo and annotation, from its folders and from every list that names it."""

    def __init__(self, photos: FileIndex, others: dict[Path, Place]) -> None:
        self._photos = photos
        self._places = photos.places | others
        self._declared = _declared_names([path for path in others if path.suffix.lower() in (".yaml", ".yml")])
        self._listed: dict[Path, Split | None] = {}
        self._listed_folders: set[Path] = set()
        self.lists = {
            path: split
            for path, place in others.items()
            if place.suffix in (".txt", ".csv")
            and not photos.exactly(place)
            and (split := self._list_split(path, place))
        }
        if self.lists:
            # Pascal VOC's lists name annotations, whose photos may be called otherwise.
            annotations = FileIndex({path: place for path, place in others.items() if place.suffix == ".xml"})
            for path, split in self.lists.items():
                self._read_list(path, split, annotations)

    def of(self, file: Path) -> Split | None:
        place = self._places[file]
        return strictest([place.split, self._listed.get(file), *map(self._declared.get, place.folders)])

    def passed_over(self, photo: Path) -> bool:
        """Whether a training list picks from this photo's folder, so that a photo in no list may be for testing."""
        return photo.parent in self._listed_folders

    def _list_split(self, path: Path, place: Place) -> Split | None:
        if "labels" in path.parts[-3:] and re.search(r"\d", place.stem):
            return None  # `labels/test_001.txt`, whose photo is missing.
        return split_in(place.stem) if is_structural(place.stem) else self._declared.get(place.stem)

    def _read_list(self, path: Path, split: Split, annotations: FileIndex) -> None:
        here = replace(self._places[path], split=split)
        missing = []
        for line in filter(None, map(tidy, read_text(path).splitlines())):
            for wanted in _readings(line):
                if photos := self._photos.nearest(wanted, here):
                    break
            for file in photos + annotations.nearest(wanted, here):
                self._listed[file] = strictest([self._listed.get(file), split])
            if split == "train":
                self._listed_folders.update(photo.parent for photo in photos)
            if not photos:
                missing.append(line)
        if missing:
            logger.warning("%s: %d lines name no photo, such as '%s'", path, len(missing), missing[0])


def _readings(line: str) -> list[Place]:
    """A line may go on with a class, as in `0001.jpg 12`, and a name may hold spaces."""
    if named := _UP_TO_SUFFIX.match(line):
        return [Place.written(text.strip('"')) for text in (named[0], re.split("[,; ]", named[0])[-1])]
    return [Place.written(text.strip('"')) for text in (line, re.sub(r"[,; ]+-?\d+$", "", line))]


def _declared_names(files: list[Path]) -> dict[str, Split]:
    """The folders and lists that a `data.yaml` gives unusual names, such as `test: images/holdout`."""
    splits_by_name: dict[str, set[Split | None]] = {}
    for file in files:
        # Not through a YAML parser, which refuses a quoted Windows path.
        for key, value in re.findall(r"(?m)^(train|val|test) *:[ '\"]*([^#'\"\r\n]+)", read_text(file)):
            place = Place.written(value.strip().removesuffix(".txt") + "/_")
            if place.folders and place.split is None:
                splits_by_name.setdefault(place.folders[-1], set()).add(split_in(key))
    # A name that training shares is the folder above all of them.
    return {name: strictest(splits) or "val" for name, splits in splits_by_name.items() if "train" not in splits}
