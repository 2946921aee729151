"""A network as the rest of the program sees it, and the choice of a back end to run it."""

import ctypes
import hashlib
import logging
import sys
import threading
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Protocol

from pestscout.arrays import Floats, Pixels

if TYPE_CHECKING:
    import torch

logger = logging.getLogger(__name__)

SQUARES_AT_ONCE = 16
"""Enough for one call to fill the cores, and few enough to take little memory."""


@dataclass(frozen=True)
class Recipe:
    """How to build a network. `build` imports torch, so it is not called when a compiled copy is at hand."""

    key: str
    """Differs whenever the network's answers would."""
    side: int
    build: Callable[[], "torch.nn.Module"] = field(compare=False)
    """Gives a module that maps (batch, side, side, 3) uint8 pixels to one tensor."""
    int8: bool = False
    """Whether what reads its answers was fitted in int8. A back end may still run it more precisely."""


def weights_key(weights: Mapping[str, Floats]) -> str:
    """For the key of a recipe whose weights come from a model file."""
    return hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()


class Network(Protocol):
    @property
    def precision(self) -> str: ...

    def __call__(self, squares: Pixels) -> Floats:
        """The float32 output for each of (n, side, side, 3) squares. Any thread may call."""


class LeftToParentError(Exception):
    """A worker process cannot do this task, so the process that started it does."""


lender: ContextVar[Callable[[Recipe], Network] | None] = ContextVar("lender", default=None)
"""Set in a worker process, whose networks are its parent's."""
_loading = threading.Lock()


def load_network(recipe: Recipe) -> Network:
    if lend := lender.get():
        return lend(recipe)
    with _loading:
        return _load(recipe)


@lru_cache(maxsize=8)
def _load(recipe: Recipe) -> Network:
    if has_cuda():
        from pestscout.runtime.cuda_backend import load_on_gpu

        return load_on_gpu(recipe)
    from pestscout.runtime.compiled_network import CompileError
    from pestscout.runtime.openvino_backend import load_compiled

    try:
        return load_compiled(recipe)
    except CompileError as error:
        logger.warning("Running in torch, which is slower: %s", error)
    from pestscout.runtime.torch_backend import TorchNetwork

    return TorchNetwork(recipe.build(), "cpu")


@cache
def has_cuda() -> bool:
    """Ask the driver first, so that a machine without a GPU never pays for importing torch."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if driver.cuInit(0) != 0:
        return False
    import torch

    return torch.cuda.is_available()
