"""Spreading a run's photos over a Ray cluster, with Ray Data."""

import logging
import os
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import ray
import ray.data
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pestscout.batch.engines import Answer
from pestscout.batch.jobs import Jobs
from pestscout.batch.ray_worker import Worker, as_block, content_of
from pestscout.batch.request import Request, code_digest
from pestscout.errors import PestscoutError
from pestscout.identification import Job
from pestscout.progress import track

Reply = TypeVar("Reply")

_MOST_CORES = 8  # A process runs no more streams than this.
# A share's rows come back together, so a kill costs each worker up to a share. Between two, its cores idle a moment.
_CPU_SHARE, _GPU_SHARE, _MOST_SHARES = 128, 32_768, 100_000


class Crew(NamedTuple):
    workers: int
    cores: int
    gpus: int
    """Like `cores`, of each worker."""


def crew_for(nodes: Sequence[dict[str, float]]) -> Crew:
    """From each node's resources. Workers are all of one size, which the smallest node sets."""
    if with_gpus := [node for node in nodes if node.get("GPU", 0) >= 1]:
        cores = min(_MOST_CORES, *(int(node.get("CPU", 0) // node["GPU"]) for node in with_gpus))
        return Crew(sum(int(node["GPU"]) for node in with_gpus), cores, 1)
    if not (counts := [int(node["CPU"]) for node in nodes if node.get("CPU", 0) >= 1]):
        raise PestscoutError("the Ray cluster has no node with a CPU; start its workers first")
    cores = min(_MOST_CORES, *counts)
    return Crew(sum(count // cores for count in counts), cores, 0)


class RayEngine:
    """Needs a connection to Ray."""

    def __init__(self, request: Request) -> None:
        self._nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        self._crew = crew_for(list(self._nodes.values()))
        self._worker_arguments = [ray.put((code_digest(), *request.packed))], max(self._crew.cores, 1)
        self._resources: dict[str, Any] = {"num_cpus": self._crew.cores, "num_gpus": self._crew.gpus}

    def back_ends(self) -> set[str]:
        asking = ray.remote(Worker)
        workers = [
            asking.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True), **self._resources)
            for node, resources in self._nodes.items()
            if resources.get("GPU" if self._crew.gpus else "CPU", 0) >= 1
        ]
        try:
            replies = ray.get([worker.remote(*self._worker_arguments).back_end.remote() for worker in workers])
        except ray.exceptions.RayError as error:
            raise _failure(error) from error
        return set(map(_unless_error, replies))

    def answer(self, jobs: Jobs) -> Generator[Answer, None, None]:
        yield from track(self._answers(jobs), len(jobs), "Identifying")

    def _answers(self, jobs: Jobs) -> Iterator[Answer]:
        workers = min(self._crew.workers, len(jobs))
        largest = max(_GPU_SHARE if self._crew.gpus else _CPU_SHARE, len(jobs) // _MOST_SHARES)
        size = min(max(len(jobs) // (4 * workers), 1), largest)
        shares = (slice(start, start + size) for start in range(0, len(jobs), size))
        # Blocks from here and back to here: a task that read or wrote would need a core, and the workers hold them all.
        blocks = [as_block((jobs.numbers[share].tolist(), [*map(_portable, jobs[share])])) for share in shares]
        dataset = ray.data.from_blocks(blocks)
        del blocks
        _quieten(dataset.context)
        answered = dataset.map_batches(
            Worker,
            fn_constructor_args=self._worker_arguments,
            batch_size=None,
            batch_format="pyarrow",
            compute=ray.data.ActorPoolStrategy(min_size=1, initial_size=workers, max_size=workers),
            **self._resources,
        )
        try:
            for block in answered.iter_batches(batch_size=1, batch_format="pyarrow", prefetch_batches=0):
                yield from _unless_error(content_of(block))
        except ray.exceptions.RayError as error:
            raise _failure(error) from error


def _portable(job: Job) -> Job:
    """A worker has another current folder."""
    source = str(Path(job.source).absolute()) if isinstance(job.source, str | os.PathLike) else job.source
    return job._replace(source=source, drawing=job.drawing and job.drawing.absolute())


def _quieten(context: ray.data.DataContext) -> None:
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)


def _unless_error(reply: Reply | PestscoutError) -> Reply:
    if isinstance(reply, PestscoutError):
        raise reply
    return reply


def _failure(error: Exception) -> PestscoutError:
    return PestscoutError(f"the run failed on the Ray cluster: {error}")
