"""Files and folders as the API takes them."""

import os
from collections.abc import Iterable
from pathlib import Path

Location = str | os.PathLike[str]
Locations = Location | Iterable[Location]


def as_paths(locations: Locations) -> list[Path]:
    return [Path(locations)] if isinstance(locations, str | os.PathLike) else list(map(Path, locations))
