"""Running a network on a GPU: in batches of one fixed size, replayed as a CUDA graph, and checked against float32."""

import io
import logging
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load, save
from torch import Tensor, nn

from pestscout.arrays import Floats, Pixels
from pestscout.runtime.agreement import TOLERANCE, probe_pictures, relative_error
from pestscout.runtime.batching import BatchedNetwork, Lane
from pestscout.runtime.cache import keep_network, kept_network
from pestscout.runtime.network import Network, Recipe
from pestscout.runtime.precision import has_bfloat16
from pestscout.runtime.torch_backend import TorchNetwork

logger = logging.getLogger(__name__)

# One is filled and emptied while the other computes.
_LANES = 2
_MULTIPROCESSORS_A_SQUARE = 4
_WARM_UP_RUNS = 2


class GraphLane:
    """Always runs the whole batch: for another size the GPU would choose other kernels, which round differently."""

    def __init__(self, module: nn.Module, batch: int, side: int) -> None:
        self._module = module  # The graph reads its weights in place.
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._done = torch.cuda.Event(blocking=True)  # Waiting would otherwise spin, on a core that could decode.
        self._staged = torch.zeros(batch, side, side, 3, dtype=torch.uint8, pin_memory=True)
        torch.cuda.current_stream().synchronize()
        with torch.cuda.stream(self._stream), torch.no_grad(), torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            self._pixels = self._staged.cuda()
            for _ in range(_WARM_UP_RUNS):
                module(self._pixels)
            # Other threads may be using the GPU meanwhile.
            with torch.cuda.graph(self._graph, stream=self._stream, capture_error_mode="thread_local"):
                self._answers = module(self._pixels).float()
        self._fetched = torch.empty(self._answers.shape, pin_memory=True)

    def __call__(self, stacks: Sequence[Pixels]) -> Floats:
        count = sum(map(len, stacks))
        np.concatenate(stacks, out=self._staged.numpy()[:count])
        with torch.cuda.stream(self._stream):
            self._pixels[:count].copy_(self._staged[:count], non_blocking=True)
            self._graph.replay()
            self._fetched[:count].copy_(self._answers[:count], non_blocking=True)
            self._done.record()
            self._done.synchronize()
        return self._fetched.numpy()[:count].copy()


class Frozen(NamedTuple):
    """A network that needs neither its weights' files nor their libraries, which take seconds to import."""

    module: nn.Module
    precision: str
    batch: int
    expected: Floats
    """The CPU's answers to the probes, in float32."""

    def packed(self) -> NDArray[np.uint8]:
        notes = {"precision": self.precision, "batch": str(self.batch), "expected": save({"": self.expected})}
        torch.jit.save(self.module, file := io.BytesIO(), notes)
        return np.frombuffer(file.getbuffer(), np.uint8)

    @classmethod
    def unpacked(cls, blob: NDArray[np.uint8]) -> "Frozen":
        notes = dict.fromkeys(("precision", "batch", "expected"), b"")
        module = torch.jit.load(io.BytesIO(blob.data), _extra_files=notes)
        return cls(module, notes["precision"].decode(), int(notes["batch"]), load(notes["expected"])[""])

    def started(self, probes: Pixels) -> Network | None:
        """None unless it proves sound. Checked at each start, since a new driver may bring other kernels."""
        lanes = [GraphLane(self.module, self.batch, probes.shape[1]) for _ in range(_LANES)]
        if not are_sound(lanes, self.batch, probes, self.expected):
            return None
        return BatchedNetwork(lanes, self.batch, f"cuda-{self.precision}-{self.batch}")


def load_on_gpu(recipe: Recipe) -> Network:
    """In the fastest way that proves sound."""
    probes = probe_pictures(recipe.side)
    key = repr((recipe.key, recipe.side, torch.__version__, torch.cuda.get_device_name(), _batch_size()))
    with warnings.catch_warnings(action="ignore"):  # Newer torch deprecates TorchScript.
        with suppress(RuntimeError):  # It may not fit in memory today.
            if (blob := kept_network(key)) is not None and (network := Frozen.unpacked(blob).started(probes)):
                return network
        return _made(recipe.build(), probes, key)


def _made(module: nn.Module, probes: Pixels, key: str) -> Network:
    expected = TorchNetwork(module, "cpu")(probes)
    module.to("cuda", memory_format=torch.channels_last)  # type: ignore[call-overload]
    cause = "its graph disagrees with float32"
    try:
        for precision, batch in product(("bf16", "f32") if has_bfloat16("cuda") else ("f32",), (_batch_size(), 1)):
            traced = frozen(module, torch.tensor(probes[[0] * batch], device="cuda"), precision)
            candidate = Frozen(traced, precision, batch, expected)
            if network := candidate.started(probes):
                with suppress(RuntimeError):  # A network with steps in Python runs, but cannot be saved.
                    keep_network(key, candidate.packed())
                return network
    except Exception as fault:  # Tracing raises whatever the traced code does, and a batch may not fit in memory.
        cause = str(fault).partition("\n")[0]
        # A failed recording leaves torch's random numbers unusable until another one has ended well.
        with torch.cuda.graph(torch.cuda.CUDAGraph(), stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            pass
    logger.warning("Running a network on the GPU without batches, which is slower: %s", cause)
    return TorchNetwork(module, "cuda")


def are_sound(lanes: Sequence[Lane], batch: int, probes: Pixels, expected: Floats) -> bool:
    """Whether they agree with float32, and give a probe the very same answer in each place of a batch as alone."""
    alone = np.vstack([lanes[0]([probe]) for probe in probes[:, None]])
    error, order = relative_error(alone, expected), np.arange(1, batch + 1) % len(probes)
    is_steady = all(np.array_equal(lane([probes[order]]), alone[order]) for lane in lanes)
    logger.debug("Batches of %d differ from float32 by %.4f; steady: %s", batch, error, is_steady)
    return error <= TOLERANCE and is_steady


def frozen(module: nn.Module, pixels: Tensor, precision: str) -> nn.Module:
    """With its constants on the device, which a graph needs, its weights cast, and its batch norms folded in."""
    mixed = torch.autocast(pixels.device.type, torch.bfloat16, enabled=precision == "bf16", cache_enabled=False)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():  # Tracing warns of shapes that we fix anyway.
        with mixed:
            traced = torch.jit.trace(module, pixels, check_trace=False)
        constant: nn.Module = torch.jit.freeze(traced)
    return constant


def _batch_size() -> int:
    """In step with the GPU's size, so that a lone photo, which costs a whole batch, is quick on a small one too."""
    multiprocessors: int = torch.cuda.get_device_properties(torch.cuda.current_device()).multi_processor_count
    return max(multiprocessors // _MULTIPROCESSORS_A_SQUARE, 1)
