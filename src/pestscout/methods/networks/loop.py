"""The one training loop."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch import Tensor

from pestscout.errors import PestscoutError
from pestscout.methods.networks.bench import Bench
from pestscout.progress import track
from pestscout.runtime.network import has_cuda
from pestscout.runtime.precision import mixed_precision

Step = Callable[[], Tensor]
"""Updates weights once and gives a loss. Its shapes never change and it reads no value back, so a GPU can replay it."""

CHECKS = 12
_WARM_UP_STEPS = 3
_ALL_THREADS = torch.get_num_threads()
_gpu = threading.Lock()


@contextmanager
def machine_share(is_large: bool) -> Iterator[None]:
    """Small fits run side by side on a core each. On a GPU they take turns, as graphs are recorded one at a time."""
    with _gpu if has_cuda() else nullcontext():
        torch.get_num_threads()  # A new thread would otherwise take its count later, from whoever set one last.
        torch.set_num_threads(_ALL_THREADS if is_large else 1)
        try:
            yield
        except RuntimeError as error:
            if "memory" not in str(error):  # On a CPU, torch has no type for this.
                raise
            raise PestscoutError("the network does not fit in memory; lower `batch` or `hidden`") from error
        finally:
            torch.set_num_threads(_ALL_THREADS)


def train(bench: Bench, step: Step, steps: int, what: str) -> None:
    for _ in pauses(bench, step, steps, what):
        pass


def pauses(bench: Bench, step: Step, steps: int, what: str) -> Iterator[int]:
    """Train, and yield the steps done at `CHECKS` even intervals."""
    checks, fast_step = {-(-steps * number // CHECKS) for number in range(1, CHECKS + 1)}, accelerated(bench, step)
    for done in track(range(1, steps + 1), steps, f"Training the {what}"):
        loss = fast_step()
        if done in checks:
            if not loss.isfinite():
                raise PestscoutError(f"the {what}'s loss became {loss.item()} by step {done}; try a lower `rate`")
            yield done


def accelerated(bench: Bench, step: Step) -> Step:
    """In mixed precision, and on a GPU as one graph, since launching small kernels takes longer than they do."""
    # On small layers, converting takes longer than bfloat16 saves.
    precision = mixed_precision(bench.device) if bench.settings.is_large else nullcontext()

    def mixed() -> Tensor:
        with precision:
            return step()

    if bench.device != "cuda":
        return mixed

    def losses() -> Iterator[Tensor]:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        for _ in range(_WARM_UP_STEPS):  # Optimisers make their state in these.
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                loss = mixed()
            torch.cuda.current_stream().wait_stream(stream)
            yield loss
        graph.register_generator_state(bench.chance)
        with torch.cuda.graph(graph, stream=stream):
            loss = mixed()
        while True:
            graph.replay()
            yield loss

    return losses().__next__
