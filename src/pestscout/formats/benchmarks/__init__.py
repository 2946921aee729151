"""The files of public zero-shot benchmarks."""

from pathlib import Path

from pestscout.formats.benchmarks.benchmark import Benchmark
from pestscout.formats.benchmarks.ranked import ORDERINGS, read_data_mat, read_orderings
from pestscout.formats.benchmarks.xlsa17 import SPLITS_SUFFIX, read_xlsa17


def read_benchmark(path: Path, semantics: str, features: str | None, photos: Path | None) -> Benchmark | None:
    """None if `path` is no benchmark, and may be a guide. With `photos`, given features are passed over."""
    if path.is_file() and path.name.endswith(SPLITS_SUFFIX):
        return read_xlsa17(path.parent, path.name.removesuffix(SPLITS_SUFFIX), features, photos)
    if any(path.glob(f"*{SPLITS_SUFFIX}")):
        return read_xlsa17(path, semantics, features, photos)
    if path.is_file() and path.suffix == ".mat" and any(path.parent.glob(f"*{SPLITS_SUFFIX}")):
        return read_xlsa17(path.parent, semantics, path.name, photos)
    for file in (path, path / "data.mat", path / ORDERINGS):
        if file.is_file() and file.suffix.lower() == ".mat":
            return read_data_mat(file, semantics, photos)
        if file.is_file() and file.name == ORDERINGS:
            return read_orderings(file, semantics, photos)
    return None
