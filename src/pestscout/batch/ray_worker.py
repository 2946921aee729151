"""What runs on a cluster's nodes."""

import os
import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import ray

from pestscout.batch.engines import Answer
from pestscout.batch.request import Request, code_digest
from pestscout.errors import PestscoutError
from pestscout.formats.atomic import lock


def as_block(content: object) -> pa.Table:
    """One row, so that Ray Data neither splits a share of the photos nor guesses at its types."""
    return pa.table({"pickled": pa.array([pickle.dumps(content)], pa.large_binary())})


def content_of(block: pa.Table) -> Any:
    return pickle.loads(block["pickled"][0].as_py())


class Worker:
    def __init__(self, parcel: "list[ray.ObjectRef[Any]]", cores: int) -> None:
        """`parcel` refers to the request in the object store. In a list, Ray leaves it for us to fetch."""
        (self._parcel,) = parcel
        self._claim = _keep_to_own_cores(cores)

    def __call__(self, block: pa.Table) -> pa.Table:
        """The answers to a share of the jobs, or else the error that the user can mend."""
        numbers, jobs = content_of(block)
        try:
            with _naming_this_node():
                found = zip(self._request.identifier.stream(jobs), numbers, strict=True)
                return as_block([Answer(number, rows, self._request.back_end) for rows, number in found])
        except PestscoutError as error:
            return as_block(error)

    def back_end(self) -> str | PestscoutError:
        try:
            with _naming_this_node():
                return self._request.back_end
        except PestscoutError as error:
            return error

    @cached_property
    def _request(self) -> Request:
        digest, text, arrays = ray.get(self._parcel)
        if digest != code_digest():
            raise PestscoutError("it has another version of pestscout; install the same on every machine")
        return Request.unpacked(text, {name: values.copy() for name, values in arrays.items()})  # They are read-only.


@contextmanager
def _naming_this_node() -> Iterator[None]:
    try:
        yield
    except (PestscoutError, OSError) as error:
        raise PestscoutError(f"on the node {ray.util.get_node_ip_address()}: {error}") from None


def _keep_to_own_cores(cores: int) -> IO[bytes] | None:
    """Ray only counts cores, and a network runs on all that its process may use. Gives the file that claims them."""
    node_id = ray.get_runtime_context().get_node_id()
    offered = next(node["Resources"].get("CPU") for node in ray.nodes() if node["NodeID"] == node_id)
    allowed = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    # A container's share of a larger host lies on no cores in particular.
    if offered != len(allowed) or len(allowed) < 2 * cores:
        return None
    for first in range(0, len(allowed) - cores + 1, cores):
        claim = Path(tempfile.gettempdir(), f"pestscout-{node_id[:16]}-core-{first}").open("wb")  # noqa: SIM115
        try:
            lock(claim)
        except BlockingIOError:
            claim.close()
            continue
        for thread in Path("/proc/self/task").iterdir():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread.name), allowed[first : first + cores])
        return claim
    return None
