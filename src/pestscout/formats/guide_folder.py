"""A guide from a folder: its species table, photos, annotations and folds, put together."""

import logging
import os
import re
from collections import defaultdict
from pathlib import Path

from pestscout import boxes
from pestscout.errors import GuideError, PhotoError
from pestscout.formats.annotations.annotation import Annotation
from pestscout.formats.annotations.pairing import Pairing
from pestscout.formats.folds import read_folds
from pestscout.formats.layout import FileIndex, places_in
from pestscout.formats.photos import list_photos, open_photo
from pestscout.formats.species_names import SpeciesNames
from pestscout.formats.species_table import read_species_table
from pestscout.formats.spelling import is_slip
from pestscout.formats.tables import TABLE_SUFFIXES
from pestscout.guide import Guide, LabelledPhoto, Specimen, name_key

logger = logging.getLogger(__name__)

_OTHER_SUFFIXES = (*TABLE_SUFFIXES, ".xml", ".json", ".yaml", ".yml", ".names", ".labels")


def read_guide(path: Path, *, with_test: bool = True) -> Guide:
    """The guide in a folder, or in a bare species table. No photo is decoded.

    Without `with_test`, the test split is left out unread, and so are species that only it mentions.
    """
    if path.is_dir():
        guide = _read_folder(path, with_test)
    elif not path.exists():
        raise GuideError(path, "there is no such folder or file")
    elif path.suffix.lower() in TABLE_SUFFIXES:
        guide = Guide(path, read_species_table(path))
    else:
        raise GuideError(path, "a guide is a folder, or a species table in CSV or xlsx")
    if not guide.species and not guide.photos:
        where = "" if with_test else " outside the test split"
        raise GuideError(path, f"no species{where}: give a species.csv, a folder of photos a species, or boxes")
    return guide


def _read_folder(root: Path, with_test: bool) -> Guide:
    others = places_in(root, _list_other_files(root))
    tables = [path for path, place in others.items() if place.suffix in TABLE_SUFFIXES and path.parent == root]
    species_table = _table_named(tables, "species", "物种", "物种表")
    folds_table = _table_named(tables, "folds")
    names = SpeciesNames(read_species_table(species_table) if species_table else ())
    index = FileIndex(places_in(root, list_photos(root)))
    pairing = Pairing(index, others, with_test=with_test)
    if species_table is None:
        for table in tables:
            if table.suffix.lower() != ".txt" and table != folds_table and table not in pairing.splits.lists:
                logger.warning("%s is ignored; a species table must be named species%s", table, table.suffix)
    photos = _Labeller(root, index, pairing, names).photos(with_test)
    folds = read_folds(folds_table, names, skip_unknown=not with_test) if folds_table else ()
    return Guide(root, names.species, photos, folds)


def _list_other_files(root: Path) -> list[Path]:
    files = []
    seen = set(root.resolve().parents)
    for parent, folders, names in os.walk(root, followlinks=True):
        folder = Path(parent)
        if folder.resolve() in seen or (folder != root and folder.name.startswith((".", "__MACOSX"))):
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders.sort()
        # `~$species.xlsx` is the lock that Excel keeps beside an open workbook.
        files += [folder / name for name in names if name.lower().endswith(_OTHER_SUFFIXES) and name[0] not in ".~"]
    return sorted(files)


def _table_named(tables: list[Path], *names: str) -> Path | None:
    # Windows hides suffixes, which breeds `species.csv.csv`.
    stems = {table: name_key(re.sub(r"(\.[a-zA-Z]+)+$", "", table.name)) for table in tables}
    found = [table for table, stem in stems.items() if stem in names]
    if len(found) > 1:
        raise GuideError(found[0], f"{found[1].name} is there too, and only one can count; remove the other")
    for table, stem in stems.items():
        if not found and is_slip(stem, names[0]):
            logger.warning("%s is ignored; did you mean '%s%s'?", table, names[0], table.suffix)
    return found[0] if found else None


class _Labeller:
    """Gives each photo its specimens, from its annotation or else from its folder."""

    def __init__(self, root: Path, index: FileIndex, pairing: Pairing, names: SpeciesNames) -> None:
        self._root, self._places, self._pairing, self._names = root, index.places, pairing, names
        self._left_out: dict[str, list[Path]] = defaultdict(list)
        self._annotated_folders = {photo.parent for photo in pairing.annotations}
        # YOLO sets give a background photo no label file. Beside the photos, a missing file means work not yet done.
        self._background_folders = {
            photo.parent
            for photo, annotation in pairing.annotations.items()
            if annotation.relative and annotation.file.parent != photo.parent
        }
        self._tops = {photo.parts[len(root.parts)].casefold() for photo, place in index.places.items() if place.folders}

    def photos(self, with_test: bool) -> tuple[LabelledPhoto, ...]:
        splits = {photo: self._pairing.split_of(photo) for photo in self._places}
        wanted = []
        for photo, split in splits.items():
            if split is None and self._pairing.splits.passed_over(photo):
                self._left_out["photos that are in no split list"].append(photo)
            elif with_test or split != "test":
                wanted.append(photo)
        # Boxes first: their labels tell a species' folder from a batch's.
        annotations = self._pairing.annotations
        specimens = {photo: self._boxed(photo, annotations[photo]) for photo in wanted if photo in annotations}
        by_folder: dict[Path, tuple[Specimen, ...] | None] = {}
        for photo in wanted:
            if photo not in annotations:
                if (folder := photo.parent) not in by_folder:
                    by_folder[folder] = self._from_folder(photo)
                specimens[photo] = by_folder[folder]
                if specimens[photo] is None:
                    self._left_out["photos with neither an annotation nor a species' folder"].append(photo)
        for reason, files in self._left_out.items():
            logger.warning("Left out: %s (%d, such as %s)", reason, len(files), files[0])
        return tuple(
            LabelledPhoto(photo, found, splits[photo] or "train")
            for photo in wanted
            if (found := specimens[photo]) is not None
        )

    def _boxed(self, photo: Path, annotation: Annotation) -> tuple[Specimen, ...] | None:
        try:
            xyxy = annotation.upright_boxes(open_photo(photo))
        except PhotoError:  # Kept without its boxes, to be reported with all other bad photos when they are decoded.
            return tuple(Specimen(self._names.resolve(label, annotation.file)) for label in annotation.labels)
        specimens = tuple(
            Specimen(self._names.resolve(label, annotation.file), tuple(box))
            for label, box, area in zip(annotation.labels, xyxy.tolist(), boxes.area(xyxy).tolist(), strict=True)
            if area > 0
        )
        if len(specimens) < len(xyxy):
            self._left_out["boxes with no area inside the photo, by annotation"].append(annotation.file)
        # A photo that lost all its boxes is no evidence of an empty leaf.
        return specimens if specimens or not annotation.labels else None

    def _from_folder(self, photo: Path) -> tuple[Specimen, ...] | None:
        parts = photo.parts[len(self._root.parts) : -1]
        folders = self._places[photo].folders
        name = next((folder for folder in folders if folder in self._names), None)
        if name is None:
            if photo.parent in self._background_folders:
                return ()
            if not folders or photo.parent in self._annotated_folders:
                return None
            if parts[0] == folders[0] and "photos" in self._tops:
                return None  # The species are under `photos`, so this is something else, such as drawn results.
            # One folder around everything, as unpacking an archive leaves it: `pests/train/<species>`.
            is_wrapper = len(self._tops) == 1 and len(folders) > 1 and parts[0] == folders[0] and parts[1] != folders[1]
            name = folders[is_wrapper]
        return (Specimen(self._names.resolve(name, photo.parent)),)
