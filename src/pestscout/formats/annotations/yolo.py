"""YOLO: a text file a photo, with a line a box, and one list of class names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

from pestscout.errors import GuideError
from pestscout.formats.annotations.annotation import MAX_BOXES_A_PHOTO, Annotation, check_box_count, coordinate
from pestscout.formats.spelling import tidy
from pestscout.formats.text_files import read_text
from pestscout.guide import Box, name_key

_CLASS_FILE = re.compile(r"(classes|labels)(\.txt)+|.*\.(names|labels|ya?ml)", re.IGNORECASE)


def is_class_file(path: Path) -> bool:
    return bool(_CLASS_FILE.fullmatch(path.name))


class ClassNames:
    """A guide may join several sets, so each label file takes the names that lie nearest to it."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._in, self._under = defaultdict[Path, list[Path]](list), defaultdict[Path, list[Path]](list)
        for file in filter(is_class_file, files):
            self._in[file.parent].append(file)
            for above in file.parents:
                self._under[above].append(file)
        self._by_folder: dict[Path, dict[int, str]] = {}

    def near(self, labels: Path) -> dict[int, str]:
        folder = labels.parent
        if folder not in self._by_folder:
            self._by_folder[folder] = self._search(folder)
        return self._by_folder[folder]

    def _search(self, folder: Path) -> dict[int, str]:
        # Above the labels first, and then in the branches beside them.
        groups = [self._in[above] for above in (folder, *folder.parents)]
        groups += [self._under[above] for above in folder.parents]
        return next(filter(None, map(agreed_class_names, groups)), {})


def agreed_class_names(files: Iterable[Path]) -> dict[int, str]:
    """The longest of lists that do not contradict each other."""
    lists = [(file, names) for file in files if (names := read_class_names(file))]
    first, longest = max(lists, key=lambda pair: len(pair[1]), default=(None, {}))
    for file, names in lists:
        if any(name_key(longest.get(index, name)) != name_key(name) for index, name in names.items()):
            raise GuideError(file, f"its class names differ from those of {first}; keep one of the two")
    return longest


def read_class_names(path: Path) -> dict[int, str]:
    text = read_text(path, max_megabytes=1)
    if path.suffix.lower() in (".yaml", ".yml"):
        return _yaml_names(path, text)
    names = list(filter(None, map(tidy, text.splitlines())))
    numbered = [re.fullmatch(r"(\d{1,6})[ .:,]+(\D.*)", name) for name in names]
    numbers = [int(match[1]) for match in numbered if match]
    if numbers in (list(range(len(names))), list(range(1, len(names) + 1))):
        names = [match[2] for match in numbered if match]
    return dict(enumerate(names))


def _yaml_names(path: Path, text: str) -> dict[int, str]:
    import yaml

    if re.search(r"(?:[\[{]\s*){100}", text):  # The parser takes a second to give up on these.
        raise GuideError(path, "its brackets nest deeper than the limit of 100")
    text = text.replace("\xa0", " ").expandtabs(2)
    # The paths are not needed, and a Windows path in double quotes is not valid YAML.
    text = re.sub(r'(?m)^(path|train|val|test) *: *"[^\r\n]*', r"\1:", text)
    try:
        # The base loader builds only strings, so a class called `no` or `007` keeps its name.
        document = yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise GuideError(path, f"this is not valid YAML: {tidy(str(error))}") from error
    names = document.get("names", []) if isinstance(document, dict) else []
    try:
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(index): tidy(name) for index, name in pairs}
    except (AttributeError, ValueError) as error:
        raise GuideError(path, "'names' should be a list of names, or map class numbers to names") from error


def read_yolo(path: Path, names: Mapping[int, str]) -> Annotation | None:
    """None for a note that lies beside a photo in a guide with no class names."""
    text = read_text(path)
    if not names and not re.match(r"\s*\d+\s+[\d.]", text):
        return None
    filled = ((number, tidy(line)) for number, line in enumerate(text.splitlines(), 1) if line)
    lines = list(islice(((number, line) for number, line in filled if line[:1] not in "#"), MAX_BOXES_A_PHOTO + 1))
    check_box_count(path, len(lines))
    labels, corners = [], []
    for number, line in lines:
        try:
            index, *values = map(coordinate, re.split("[,;]? " if " " in line else "[,;]", line))
            corners.append(_corners(values))
        except ValueError as error:
            problem = f"expected a class and then x, y, width and height, or a polygon, not '{line[:60]}'"
            raise GuideError(path, problem, row=number) from error
        if max(map(abs, values)) > 2:
            raise GuideError(path, "coordinates should be shares of the photo, 0 to 1, not pixels", row=number)
        if not index.is_integer() or not names.get(int(index)):
            problem = f"class {index:g} has no name; classes.txt or data.yaml should list the names, from class 0"
            raise GuideError(path, problem, row=number)
        labels.append(names[int(index)])
    return Annotation(path, labels, corners, relative=True)


def _corners(values: list[float]) -> Box:
    if len(values) in (4, 5):  # The fifth is a detector's confidence.
        x, y, width, height = values[:4]
        return x - width / 2, y - height / 2, x + width / 2, y + height / 2
    if len(values) < 6 or len(values) % 2:
        raise ValueError(values)
    xs, ys = values[::2], values[1::2]
    return min(xs), min(ys), max(xs), max(ys)


def yolo_text(annotation: Annotation, class_of: Mapping[str, int], *, polygons: bool) -> str:
    """A polygon is the box's four corners, clockwise."""
    width, height = annotation.stated_size
    lines = []
    for label, box in zip(annotation.labels, annotation.corners, strict=True):
        left, top, right, bottom = box[0] / width, box[1] / height, box[2] / width, box[3] / height
        outline = left, top, right, top, right, bottom, left, bottom
        values = outline if polygons else ((left + right) / 2, (top + bottom) / 2, right - left, bottom - top)
        lines.append(f"{class_of[label]} {' '.join(f'{value:.8f}' for value in values)}\n")
    return "".join(lines)
