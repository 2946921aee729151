"""`identify` as the command line runs it."""

import logging
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pestscout.batch.destinations import Destination
from pestscout.batch.engines import Engine, ThisMachine
from pestscout.batch.jobs import Jobs
from pestscout.batch.journal import kept_journal, scratch_journal
from pestscout.batch.request import Request
from pestscout.batch.resuming import JournalledRun
from pestscout.errors import PestscoutError
from pestscout.formats.locations import Location
from pestscout.formats.photos import Photos, PhotoSource, as_sources, expand_folders
from pestscout.formats.storage import is_uri, list_stored_photos
from pestscout.model import Model, load
from pestscout.results import Finding, Status

if TYPE_CHECKING:
    from pestscout.formats.annotations.writing import AnnotationWriter

logger = logging.getLogger(__name__)


def identify_batch(
    photos: Photos,
    output: Location | None = None,
    *,
    model: Model | None = None,
    whole: bool = False,
    only: Iterable[str] | None = None,
    crop: str | None = None,
    draw: Location | None = None,
    annotations: Location | None = None,
    annotation_format: str = "voc",
    ray: str | None = None,
    on_photo: Callable[[Sequence[Finding]], object] = lambda rows: None,
) -> Counter[Status]:
    """Write the findings to a file as they come, and count the rows of each status.

    After a kill, the same call goes on where the last one stopped. `whole`, `only`, `crop` and `draw` are those of
    `Model.identify`.

    Args:
        photos: Photos and folders, also as URIs such as `s3://bucket/folder`.
        output: A .csv, .xlsx, .jsonl or .parquet file, or the URI of a .parquet file.
        model: The built-in model by default.
        annotations: Write the boxes to this folder, as `write_annotations` does.
        annotation_format: `voc`, `yolo`, `yolo-polygons` or `coco`.
        ray: Run on the Ray cluster at this address; `local` starts one on this machine.
        on_photo: Is given each photo's rows, in order, those of an earlier run too.
    """
    given = as_sources(photos)
    destination = None if output is None else Destination.checked(output)
    if annotations:
        _check_annotations(annotations, annotation_format, given)
    if is_uri(draw) or is_uri(annotations):
        raise PestscoutError("drawings and annotations are written to a folder, not to a URI")
    request = Request(
        model or load(), whole, None if only is None else (only,) if isinstance(only, str) else (*only,), crop
    )
    request.identifier  # noqa: B018 (it refuses an unknown species or crop)
    jobs = Jobs.of(expand_folders(given, list_stored_photos), None if draw is None else Path(draw))
    statuses: Counter[Status] = Counter()

    with ExitStack() as stack:
        journal = stack.enter_context(
            kept_journal(destination.journal, destination.name) if destination else scratch_journal()
        )
        engine = ThisMachine(request) if ray is None else _cluster(stack, ray, request)
        writer = _annotation_writer(annotations, annotation_format, request.model) if annotations else None
        if not (whole or request.model.finder):
            logger.info("This model has no finder, so each photo is taken as one specimen.")
        run = JournalledRun(jobs, engine, journal, request.fingerprint() if destination and len(jobs) > 1 else None)

        def findings() -> Iterator[Finding]:
            for rows in stack.enter_context(closing(iter(run))):
                statuses.update(row.status for row in rows)
                on_photo(rows)
                yield from rows
            if writer:
                # Last, and closed only when whole: what a killed run leaves would count as a person's, and be kept.
                for rows in run:
                    writer.add(rows)
                writer.__exit__()

        if destination:
            destination.write(findings())
        else:
            deque(findings(), maxlen=0)
    return statuses


def _cluster(stack: ExitStack, address: str, request: Request) -> Engine:
    if not (find_spec("ray") and find_spec("pyarrow")):
        raise PestscoutError('--ray needs the extra pestscout[ray]: pip install "ray[data]"')
    from pestscout.batch.ray_connection import connected
    from pestscout.batch.ray_engine import RayEngine

    stack.enter_context(connected(address))
    return RayEngine(request)


def _check_annotations(folder: Location, format: str, given: Sequence[PhotoSource]) -> None:
    from pestscout.formats.annotations.writing import check_annotations_folder

    if any(map(is_uri, given)):
        raise PestscoutError("annotations lie beside their photos, so give a folder of photos, not a URI")
    check_annotations_folder(folder, format, [each for each in given if isinstance(each, str | Path)])


def _annotation_writer(folder: Location, format: str, model: Model) -> "AnnotationWriter":
    from pestscout.formats.annotations.writing import AnnotationWriter

    return AnnotationWriter(folder, format, species=[known.species.name for known in model.species])
