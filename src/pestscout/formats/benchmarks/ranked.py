"""Classes that are ranked on each attribute: Parikh and Grauman's `data.mat`, or the ranks alone as a table."""

from itertools import takewhile
from pathlib import Path

import numpy as np

from pestscout.arrays import Floats
from pestscout.errors import GuideError, look_up
from pestscout.formats.benchmarks.benchmark import Benchmark, MatFile, described, find_photos
from pestscout.formats.photos import list_photos
from pestscout.formats.spelling import tight_key
from pestscout.formats.tables import read_table

ORDERINGS = "orderings.csv"
_VARIABLES = {"rank": "relative_ordering", "binary": "binary_predicates"}


def read_data_mat(path: Path, semantics: str, photos: Path | None) -> Benchmark:
    """Its `relative_att_*` arrays are never read: they may have been fitted on all the classes."""
    semantics = _kind(semantics)
    wanted = ["class_names", "class_labels", "attribute_names", "im_names" if photos else "feat", *_VARIABLES.values()]
    file = MatFile(path, wanted)
    attributes, classes = file.numbers(_VARIABLES["rank"]).shape
    table = file.numbers(_VARIABLES["rank"]).T if semantics == "rank" else file.numbers(_VARIABLES["binary"])
    if table.shape != (classes, attributes):
        raise GuideError(path, f"'{_VARIABLES['binary']}' must be {classes} × {attributes}")
    species = described(
        path, file.texts("class_names", classes), file.texts("attribute_names", attributes), _unit(table)
    )
    labels = file.indices("class_labels", classes)
    if photos:
        return Benchmark(path, semantics, species, labels, find_photos(photos, file.texts("im_names", len(labels))))
    if len(features := file.numbers("feat")) != len(labels):
        raise GuideError(path, f"'feat' has {len(features)} rows for {len(labels)} labels")
    return Benchmark(path, semantics, species, labels, features.astype(np.float32), path.name)


def read_orderings(path: Path, semantics: str, photos: Path | None) -> Benchmark:
    """Columns `kind`, `attribute` and one a class. A photo's class is its name up to the first `_`, or its folder."""
    semantics, table = _kind(semantics), read_table(path, lambda cell: tight_key(cell) in ("kind", "attribute"))
    names = list(takewhile(bool, table.header[2:]))  # A spreadsheet may add empty columns.
    if (
        list(map(tight_key, table.header[:2])) != ["kind", "attribute"]
        or len(names) < 2
        or any(table.header[2 + len(names) :])
    ):
        raise GuideError(path, "the columns must be kind, attribute, and one for each class", row=table.header_row)
    traits, columns = [], []
    for number, (kind, trait, *cells) in table.rows:
        if tight_key(kind) not in _VARIABLES:
            raise GuideError(path, f"'{kind}' is neither rank nor binary", row=number, column=table.header[0])
        if tight_key(kind) == semantics:
            traits.append(trait)
            columns.append([_whole(path, number, *pair) for pair in zip(names, cells, strict=False)])
    if not traits:
        raise GuideError(path, f"no row is of the kind '{semantics}'")
    label_of, folder = {tight_key(name): label for label, name in enumerate(names)}, photos or path.parent
    labelled = {
        photo: label_of[key]
        for photo in list_photos(folder)
        for key in map(tight_key, (photo.parent.name, photo.name.partition("_")[0]))
        if key in label_of
    }
    if lacking := [name for label, name in enumerate(names) if label not in labelled.values()]:
        raise GuideError(folder, f"no photo is named like {lacking[0]}_1.jpg; give the photos' folder with --photos")
    species = described(path, names, traits, _unit(np.array(columns).T))
    return Benchmark(path, semantics, species, np.array(list(labelled.values())), list(labelled))


def _kind(semantics: str) -> str:
    return look_up("semantics", semantics, {"traits": "rank", "rank": "rank", "binary": "binary"})


def _whole(path: Path, row: int, column: str, cell: str) -> int:
    whole, _, decimals = cell.replace(",", ".").partition(".")
    if not (whole.isdecimal() and len(whole) < 10) or decimals.strip("0"):
        raise GuideError(path, f"'{cell}' is not a whole number", row=row, column=column)
    return int(whole)


def _unit(table: Floats) -> Floats:
    """Each attribute from 0 to 1, as traits are."""
    return np.asarray((table - table.min(axis=0)) / np.maximum(np.ptp(table, axis=0), 1))
