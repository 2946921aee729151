"""Findings as one Parquet file. Importing this does not import pyarrow, which is an extra."""

from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import IO, Any, get_args, get_origin, get_type_hints

from pestscout.errors import PestscoutError
from pestscout.formats.atomic import replacing
from pestscout.results import Finding

_ROWS_AT_ONCE = 8192


def require_pyarrow(purpose: str) -> None:
    if not find_spec("pyarrow"):
        raise PestscoutError(f"{purpose} needs pyarrow, which the extra pestscout[ray] brings: pip install pyarrow")


def write_parquet(path: Path, records: Iterable[dict[str, Any]]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema, remaining = _schema(), iter(records)
    with (
        replacing(path) as scratch,
        scratch.open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        while group := list(islice(remaining, _ROWS_AT_ONCE)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def read_parquet(path: Path) -> Iterator[dict[str, Any]]:
    require_pyarrow(f"reading {path}")
    import pyarrow as pa
    import pyarrow.parquet as pq

    with path.open("rb") as file:
        try:
            for batch in pq.ParquetFile(file).iter_batches(_ROWS_AT_ONCE):
                yield from batch.to_pylist()
        except (pa.ArrowException, OSError, ValueError) as error:
            raise PestscoutError(f"{path} is not a Parquet file, or is damaged") from error


def holds_findings(file: IO[bytes]) -> bool:
    """As some version wrote them. A column that someone added is their work."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        names = pq.read_schema(file).names
    except (pa.ArrowException, OSError):
        return False
    return len(names) > 2 and names == _schema().names[: len(names)]


def _schema() -> Any:
    """From the fields' types, so that it does not depend on which of them a run happens to fill."""
    import pyarrow as pa

    def type_of(hint: Any) -> Any:
        if get_origin(hint) is tuple:
            return pa.list_(pa.string())
        return {int: pa.int64(), float: pa.float64()}.get(next(iter(get_args(hint)), hint), pa.string())

    return pa.schema({name: type_of(hint) for name, hint in get_type_hints(Finding).items()})
