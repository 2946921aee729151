"""Where a run's results go, and its journal with them."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pestscout.errors import PestscoutError
from pestscout.formats.locations import Location
from pestscout.formats.parquet import holds_findings
from pestscout.formats.results_file import check_results_path, write_results
from pestscout.formats.storage import Stored, is_uri
from pestscout.results import Finding
from pestscout.runtime.cache import cache_folder

_LONGEST_NAME_BYTES = 200


@dataclass(frozen=True)
class Destination:
    name: str
    """For messages."""
    file: Path
    stored: Stored | None = None
    """The object that the file is sent to once it is whole."""

    @classmethod
    def checked(cls, output: Location) -> "Destination":
        """Refuses now what could not be written after the work, or should not be."""
        stored = Stored.at(str(output)) if is_uri(output) else None
        if stored is None or stored.is_local:
            check_results_path(path := Path(stored.path if stored else output))
            return cls(str(path), path)
        if not stored.path.lower().endswith(".parquet"):
            raise PestscoutError(f"{stored.label}: the name of results in object storage must end in .parquet")
        stored.check_replaceable(holds_findings)
        return cls(stored.label, cache_folder() / "runs" / f"{_short_name(stored.uri)}.parquet", stored)

    @property
    def journal(self) -> Path:
        name = self.file.name
        name = name if len(os.fsencode(name)) < _LONGEST_NAME_BYTES else _short_name(name)
        return self.file.with_name(f".{name}.pestscout-journal")

    def write(self, findings: Iterable[Finding]) -> None:
        write_results(self.file, findings)
        if self.stored:
            self.stored.replace_with(self.file)
            self.file.unlink()


def _short_name(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:32]
