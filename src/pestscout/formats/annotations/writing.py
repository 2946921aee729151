"""Findings as annotations, for a person to correct and for `train` to read."""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Protocol

from pestscout.errors import PestscoutError, PhotoError, look_up
from pestscout.formats.annotations.annotation import Annotation
from pestscout.formats.annotations.coco import coco_text
from pestscout.formats.annotations.destination import Destination
from pestscout.formats.annotations.unnamed import UNKNOWN_LABEL
from pestscout.formats.annotations.voc import voc_text
from pestscout.formats.annotations.yolo import agreed_class_names, read_class_names, yolo_text
from pestscout.formats.atomic import replacing
from pestscout.formats.drawing import finding_box
from pestscout.formats.locations import Location
from pestscout.formats.photos import open_photo
from pestscout.formats.spelling import tidy, tight_key
from pestscout.guide import Box
from pestscout.results import Finding

logger = logging.getLogger(__name__)


_PHOTO_FOLDERS, _LABEL_FOLDERS = ("images", "jpegimages"), ("labels", "annotations")


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


class _Files(Protocol):
    file_a_photo: bool

    def add(self, photo: Path, annotation: Annotation) -> None: ...

    def finish(self) -> None: ...


class _VocFiles:
    file_a_photo = True

    def __init__(self, destination: Destination, names: Sequence[str]) -> None:
        pass

    def add(self, photo: Path, annotation: Annotation) -> None:
        _write_text(photo.with_suffix(".xml"), voc_text(annotation))

    def finish(self) -> None:
        pass


class _YoloFiles:
    """LabelImg wants `classes.txt` in each folder, and saves them all from one list, so all get the same one."""

    file_a_photo = True

    def __init__(self, destination: Destination, names: Sequence[str], *, polygons: bool = False) -> None:
        listed = agreed_class_names(destination.class_files)
        # Earlier label files rely on these numbers, so names are only ever added at the end.
        self._names = [listed.get(number) or f"class {number}" for number in range(max(listed, default=-1) + 1)]
        self._class_of: dict[str, int] = {}
        self._number(names)
        self._lists = {destination.folder / "classes.txt": 0}
        """How many names each is known to hold."""
        self._polygons = polygons

    def add(self, photo: Path, annotation: Annotation) -> None:
        self._number(annotation.labels)
        self._lists.setdefault(photo.with_name("classes.txt"), 0)
        self._update_list(photo.with_name("classes.txt"))  # First, so that a kill leaves no number without a name.
        _write_text(photo.with_suffix(".txt"), yolo_text(annotation, self._class_of, polygons=self._polygons))

    def finish(self) -> None:
        for file in self._lists if any(self._lists.values()) else ():
            self._update_list(file)

    def _number(self, labels: Iterable[str]) -> None:
        for label in labels:
            if label not in self._class_of:
                keys = [*map(tight_key, self._names), tight_key(label)]
                self._class_of[label] = keys.index(keys[-1])
                self._names += [label] * (self._class_of[label] == len(self._names))

    def _update_list(self, file: Path) -> None:
        held = self._lists[file] or (len(read_class_names(file)) if file.exists() else 0)
        if held < len(self._names):
            if held and not self._lists[file]:
                logger.warning("%s gains %d names at its end", file, len(self._names) - held)
            _write_text(file, "".join(f"{name}\n" for name in self._names))
        self._lists[file] = len(self._names)


class _CocoFile:
    file_a_photo = False

    def __init__(self, destination: Destination, names: Sequence[str]) -> None:
        self._folder, self._names = destination.folder, dict.fromkeys(names)
        self._annotations: list[Annotation] = []

    def add(self, photo: Path, annotation: Annotation) -> None:
        self._names |= dict.fromkeys(annotation.labels)
        self._annotations.append(replace(annotation, photo_name=photo.relative_to(self._folder).as_posix()))

    def finish(self) -> None:
        if self._annotations:
            files = (self._folder / f"annotations{f'_{number}' * (number > 1)}.json" for number in count(1))
            free = next(file for file in files if not file.exists())
            _write_text(free, coco_text(self._annotations, list(self._names)))


ANNOTATION_FORMATS: dict[str, Callable[[Destination, Sequence[str]], _Files]] = {
    "voc": _VocFiles,
    "yolo": _YoloFiles,
    "yolo-polygons": partial(_YoloFiles, polygons=True),
    "coco": _CocoFile,
}


def check_annotations_folder(folder: Location, format: str, inputs: Iterable[Location] = ()) -> None:
    """Refuse, before any work is done, what could not be written. `inputs` are the photos and folders to identify."""
    look_up("annotation format", format, ANNOTATION_FORMATS)
    real = Path(folder).resolve()
    existing = next(path for path in (real, *real.parents) if path.exists())
    if not existing.is_dir():
        raise PestscoutError(f"{existing} is a file; annotations need a folder")
    if not os.access(existing, os.W_OK):
        raise PestscoutError(f"{folder} cannot be written to; name another folder, and the photos are copied there")
    if labels := _labels_beside(real):
        raise PestscoutError(
            f"the photos in {folder} have their annotations in {labels}, which new ones beside them could outrank; "
            f"give {labels.parent}, and only photos without an annotation get one"
        )
    for source in inputs:
        if Path(source).resolve() in real.parents:
            raise PestscoutError(
                f"{folder} would get copies of the photos, which later runs on {source} would count twice; "
                f"write the annotations to {source} itself, or outside it"
            )


def _labels_beside(folder: Path) -> Path | None:
    """Where a data set keeps its annotations, if this is its `JPEGImages`, `images` or `images/<split>`."""
    for photos in (folder, folder.parent):
        if photos.name.casefold() in _PHOTO_FOLDERS and photos.is_dir():
            for other in photos.parent.iterdir():
                if other.name.casefold() in _LABEL_FOLDERS and other.is_dir() and any(other.iterdir()):
                    return other
    return None


class AnnotationWriter:
    """Writes annotations as findings pass by. Use it in a `with` block; see `write_annotations`."""

    def __init__(self, folder: Location, format: str = "voc", *, species: Iterable[str] = ()) -> None:
        check_annotations_folder(folder, format)
        self.written = 0
        """How many photos got an annotation."""
        self._destination = Destination(Path(folder))
        self._files = ANNOTATION_FORMATS[format](self._destination, [*map(tidy, species), UNKNOWN_LABEL])
        self._warnings: dict[str, list[str]] = defaultdict(list)

    def __enter__(self) -> "AnnotationWriter":
        return self

    def __exit__(self, *_: object) -> None:
        self._files.finish()  # After an error too, since each photo's annotation is whole by itself.
        for warning, photos in self._warnings.items():
            logger.warning("%s (%d, such as %s)", warning, len(photos), photos[0])

    def add(self, findings: Sequence[Finding]) -> None:
        """Write one photo's."""
        # An empty annotation for an unreadable photo would say that it is free of pests.
        if all(finding.status != "error" for finding in findings) and (warning := self._write(findings)):
            self._warnings[warning].append(findings[0].photo)

    def _write(self, findings: Sequence[Finding]) -> str | None:
        """What to warn of, if anything."""
        try:
            width, height = open_photo(findings[0].photo).size
        except PhotoError:
            return "Not annotated: photos that are not in a readable file"
        if (photo := self._destination.claim(Path(findings[0].photo))) is None:
            return "Left as they are: photos that have an annotation already"
        if self._files.file_a_photo and not self._destination.can_share_name(photo):
            return "Not annotated: photos to be renamed, since their annotation would have the name of another file"
        specimens = [finding for finding in findings if finding.status != "none"]
        labels = [tidy(finding.species or UNKNOWN_LABEL) for finding in specimens]
        corners: list[Box] = [finding_box(finding, (width, height)) for finding in specimens]
        self._files.add(photo, Annotation(photo, labels, corners, photo.name, (width, height)))
        self.written += 1
        if any(finding.box_score is None for finding in specimens):
            return "Tighten before training: boxes that are the whole photo, since no finder ran"
        return None


def write_annotations(
    folder: Location, findings: Iterable[Finding], format: str = "voc", *, species: Iterable[str] = ()
) -> int:
    """Make `folder` a guide that holds these findings, and return how many photos got an annotation.

    A photo under `folder` gets its annotation beside it; any other is copied there first. A photo that has an
    annotation there keeps it. An `unknown` specimen is labelled `unknown`, which trains the finder and no species.

    Args:
        folder: Where to write.
        findings: What `identify` answered.
        format: `voc`, `yolo`, `yolo-polygons` or `coco`.
        species: Names to list as YOLO's or COCO's classes, even if no photo shows them.
    """
    with AnnotationWriter(folder, format, species=species) as writer:
        by_photo: dict[str, dict[Finding, None]] = defaultdict(dict)  # A photo that was given twice repeats its rows.
        for finding in findings:
            by_photo[finding.photo][finding] = None
        for own in by_photo.values():
            writer.add(list(own))
    return writer.written
