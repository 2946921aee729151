"""Running a network on the CPU through OpenVINO: compiled once, checked against float32, and cached."""

import gc
import hashlib
import logging
import queue
import threading
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from pestscout.arrays import Floats, Pixels
from pestscout.formats.atomic import replacing
from pestscout.runtime.agreement import TOLERANCE, probe_pictures, relative_error
from pestscout.runtime.cache import cache_folder
from pestscout.runtime.network import Recipe
from pestscout.runtime.workers import stream_count

logger = logging.getLogger(__name__)

_NETWORKS_KEPT = 24
Blob = NDArray[np.uint8]


class CompileError(Exception):
    """OpenVINO cannot run this network correctly on this processor."""


class CompiledNetwork:
    """Runs one square at a time, so that no answer depends on a batch; threads fill the cores instead."""

    def __init__(self, blob: Blob) -> None:
        self._blob = blob  # OpenVINO reads the weights in place.
        self._idle_requests: queue.SimpleQueue[ov.InferRequest] = queue.SimpleQueue()
        self._importing = threading.Lock()
        self._imported: ov.CompiledModel | None = None

    @property
    def precision(self) -> str:
        return f"openvino-{self._model().get_property('INFERENCE_PRECISION_HINT').get_type_name()}"

    def __call__(self, squares: Pixels) -> Floats:
        """Several squares are spread over the cores, which one large photo would otherwise leave idle."""
        if len(squares) == 1:
            return self._run(squares[0])
        with ThreadPoolExecutor(stream_count()) as pool:
            return np.concatenate(list(pool.map(self._run, squares)))

    def _run(self, square: Pixels) -> Floats:
        try:
            request = self._idle_requests.get_nowait()
        except queue.Empty:
            request = self._model().create_infer_request()
        output: Floats = request.infer([square[None]])[0]
        self._idle_requests.put(request)
        return output

    def _model(self) -> ov.CompiledModel:
        """Not before it is used, so that it takes no memory while another network is being compiled."""
        with self._importing:
            if self._imported is None:
                self._imported = _core().import_model(ov.Tensor(self._blob, shared_memory=True), "CPU", _settings())
        return self._imported


def load_compiled(recipe: Recipe) -> CompiledNetwork:
    path = _cache_path(recipe)
    with suppress(OSError, ValueError):  # One that is missing or damaged is made again.
        blob, checksum = _mapped(path)
        if checksum.tobytes() == _checksum(blob):
            with suppress(OSError):
                path.touch()
            return CompiledNetwork(blob)
        logger.warning("%s is damaged, so it is made again", path)
    blob = _compile(recipe)
    gc.collect()  # Tracing leaves cycles that hold a copy of the weights.
    try:
        _store(path, blob)
        blob, _ = _mapped(path)
    except OSError as error:
        logger.warning("The compiled network could not be cached, so the next start is slow too: %s", error)
    return CompiledNetwork(blob)


def _mapped(path: Path) -> list[Blob]:
    """The blob and its checksum."""
    return np.split(np.memmap(path, np.uint8, mode="c"), [-4])


@cache
def _core() -> ov.Core:
    return ov.Core()


def _settings() -> dict[str, object]:
    # Pinned, the finder's threads and the encoder's would queue for one core while another idles.
    return {"NUM_STREAMS": stream_count(), "ENABLE_CPU_PINNING": False}


def _cache_path(recipe: Recipe) -> Path:
    processor = [_core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    key = repr((recipe.key, recipe.side, ov.get_version(), processor, _settings()))
    return cache_folder() / "networks" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.blob"


def _checksum(blob: Blob) -> bytes:
    return zlib.crc32(blob.data).to_bytes(4)


def _store(path: Path, blob: Blob) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.writelines([blob.data, _checksum(blob)])
    with suppress(OSError):  # Another run may be using them, or clearing them too.
        for stale in sorted(path.parent.glob("*.blob"), key=lambda kept: kept.stat().st_mtime)[:-_NETWORKS_KEPT]:
            stale.unlink()


def _compile(recipe: Recipe) -> Blob:
    """At the processor's fastest floating-point precision that agrees with torch's float32."""
    import torch

    from pestscout.runtime.torch_backend import TorchNetwork

    module, probes = recipe.build(), probe_pictures(recipe.side)
    logger.info("Compiling a network for this processor, once")  # Now that its weights are known to be there.
    expected = TorchNetwork(module, "cpu")(probes)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # Tracing warns of shapes that we fix anyway.
            graph = ov.convert_model(module, example_input=torch.tensor(probes[:1]), input=[probes[:1].shape])
        for precision in ({}, {"INFERENCE_PRECISION_HINT": "f32"}):
            exported = _core().compile_model(graph, "CPU", _settings() | precision).export_model()
            blob = np.frombuffer(exported.getbuffer(), np.uint8)
            if _agrees(CompiledNetwork(blob), probes, expected):
                return blob
    except Exception as error:  # Conversion raises whatever the traced code does.
        raise CompileError(f"OpenVINO cannot convert this network ({type(error).__name__})") from error
    raise CompileError("OpenVINO's answers disagree with float32")


def _agrees(network: CompiledNetwork, probes: Pixels, expected: Floats) -> bool:
    """Checked as it will be used, from its stored form and on all streams at once."""
    with ThreadPoolExecutor(stream_count()) as pool:
        errors = [relative_error(answer, expected) for answer in pool.map(network, [probes] * stream_count())]
    error = float(np.max(errors))
    logger.debug("%s differs from float32 by %.4f", network.precision, error)
    return error <= TOLERANCE
