"""Which annotation belongs to which photo."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pestscout.errors import GuideError
from pestscout.formats.annotations.annotation import Annotation
from pestscout.formats.annotations.coco import read_coco
from pestscout.formats.annotations.voc import read_voc
from pestscout.formats.annotations.yolo import ClassNames, is_class_file, read_yolo
from pestscout.formats.layout import FileIndex, Place, split_in, strictest
from pestscout.formats.splits import Splits
from pestscout.guide import Split


class Pairing:
    """Reads a guide's annotations. Of a photo's several, Pascal VOC goes before COCO, and COCO before YOLO."""

    def __init__(self, photos: FileIndex, others: dict[Path, Place], *, with_test: bool) -> None:
        self.annotations: dict[Path, Annotation] = {}
        """By photo."""
        self.strays: list[str] = []
        """The annotations that have no photo."""
        self.splits = Splits(photos, others)
        self._photos, self._others, self._with_test = photos, others, with_test
        self._photo_folders = {photo.parent for photo in photos.places}
        self._folder_splits = {place.split for place in photos.places.values()}
        self._split_by_photo: dict[Path, Split | None] = {}
        self._class_names = ClassNames(others)
        files = [path for path in others if path not in self.splits.lists and not is_class_file(path)]
        # COCO first, since its files also say which photos are for testing.
        for file in sorted((file for file in files if others[file].suffix == ".json"), key=self._coco_order):
            self._pair_coco(file)
        namesakes = {file: photos.exactly(others[file]) for file in files if others[file].suffix in (".xml", ".txt")}
        self._claimed = {(photo, others[file].suffix) for file, found in namesakes.items() for photo in found}
        for file in sorted(namesakes, key=lambda file: others[file].suffix != ".xml"):
            self._pair_single(file, namesakes[file])

    def split_of(self, photo: Path) -> Split | None:
        return strictest([self.splits.of(photo), self._split_by_photo.get(photo)])

    def _mark(self, photos: list[Path], split: Split | None) -> None:
        for photo in photos:
            self._split_by_photo[photo] = strictest([self._split_by_photo.get(photo), split])

    def _skips(self, split: Split | None) -> bool:
        return split == "test" and not self._with_test

    def _coco_split(self, file: Path) -> Split | None:
        return strictest([self.splits.of(file), split_in(file.stem)])

    def _coco_order(self, file: Path) -> bool:
        return self._coco_split(file) == "test"

    def _pair_coco(self, file: Path) -> None:
        split = self._coco_split(file)
        if not self._skips(split):
            self._pair_listed(file, split)
        elif "test" not in self._folder_splits or any(self.splits.of(photo) is None for photo in self.annotations):
            # No folder says which photos to keep from training, so the names are taken, and only they.
            with suppress(GuideError):
                self._pair_listed(file, split)

    def _pair_listed(self, file: Path, split: Split | None) -> None:
        here = replace(self._others[file], split=split)
        for annotation in read_coco(file):
            wanted = Place.written(annotation.photo_name)
            if wanted.split is None and split in self._folder_splits:
                wanted = replace(wanted, split=split)
            photos = self._photos.nearest(wanted, here)
            photos = [photo for photo in photos if photo == file.parent / annotation.photo_name] or photos
            self._mark(photos, split)
            if self._skips(split):
                continue
            if not photos:
                self.strays.append(f"'{annotation.photo_name}' in {file}")
            elif (photo := _only(photos, file)) not in self.annotations or not self.annotations[photo].labels:
                self.annotations[photo] = annotation

    def _pair_single(self, file: Path, photos: list[Path]) -> None:
        """A file's own name counts for more than the `<filename>` in it, which renaming leaves behind."""
        place, split = self._others[file], self.splits.of(file)
        if not photos and file.parent not in self._photo_folders:
            photos = self._unclaimed(place, place)
        self._mark(photos, split)
        if self._skips(strictest([split, *map(self.split_of, photos)])):
            return
        if place.suffix == ".xml":
            annotation = read_voc(file)
        elif not photos:
            if "labels" in file.parts[-3:]:
                self.strays.append(str(file))
            return
        elif all(photo in self.annotations for photo in photos):
            return
        else:
            annotation = read_yolo(file, self._class_names.near(file))
        if annotation is None:
            return
        if len(photos) != 1 and annotation.photo_name:
            named = replace(Place.written(annotation.photo_name), split=place.split)
            photos = [photo for photo in photos if photo.suffix.lower() == named.suffix] or photos
            photos = photos or self._unclaimed(named, place)
            self._mark(photos, split)
        if photos:
            photo = _only(photos, file)
            self.annotations[photo] = annotation
            self._claimed.add((photo, place.suffix))
        else:
            self.strays.append(str(file))

    def _unclaimed(self, wanted: Place, annotation: Place) -> list[Path]:
        found = self._photos.nearest(wanted, annotation)
        return [photo for photo in found if (photo, annotation.suffix) not in self._claimed]


def _only(photos: list[Path], annotation: Path) -> Path:
    """The photo that lies closest, as `set1/a.jpg` does to `set1/a.xml`."""
    if len(photos) > 1:
        distances = [len(set(photo.parent.parts) ^ set(annotation.parent.parts)) for photo in photos]
        nearest = min(distances)
        photos = [photo for photo, distance in zip(photos, distances, strict=True) if distance == nearest]
    if len(photos) > 1:
        raise GuideError(annotation, f"it could describe {photos[0]} or {photos[1]}; rename or remove one of them")
    return photos[0]
