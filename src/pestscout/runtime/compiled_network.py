"""A network that OpenVINO has compiled for this processor."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from pestscout.arrays import Floats, Pixels
from pestscout.runtime.workers import stream_count

RANGES_PATH = Path(__file__).with_name("int8_ranges.safetensors")
"""By a layer's fingerprint, (3, channels): the middle of each input channel's range, its half width, and its mean."""
PRECISION_HINT = "INFERENCE_PRECISION_HINT"
LABEL_BYTES = 32
Blob = NDArray[np.uint8]
"""A network as OpenVINO exports it, and then its precision in `LABEL_BYTES` bytes."""


class CompileError(Exception):
    """OpenVINO cannot run this network correctly on this processor."""


class CompiledNetwork:
    """Runs one square at a time, so that no answer depends on a batch; threads fill the cores instead."""

    def __init__(self, blob: Blob) -> None:
        self._blob = blob[:-LABEL_BYTES]  # OpenVINO reads the weights in place.
        self.precision = blob[-LABEL_BYTES:].tobytes().decode().strip()
        self._idle_requests: queue.SimpleQueue[ov.InferRequest] = queue.SimpleQueue()
        self._importing = threading.Lock()
        self._imported: ov.CompiledModel | None = None

    def __call__(self, squares: Pixels) -> Floats:
        """Several squares are spread over the cores, which one large photo would otherwise leave idle."""
        if len(squares) == 1:
            return self._run(squares[0])
        with ThreadPoolExecutor(stream_count()) as pool:
            return np.concatenate(list(pool.map(self._run, squares)))

    def wake(self) -> None:
        """Start now, beside whatever else the first photo waits for."""
        threading.Thread(target=self._model).start()

    def _run(self, square: Pixels) -> Floats:
        try:
            request = self._idle_requests.get_nowait()
        except queue.Empty:
            request = self._model().create_infer_request()
        output: Floats = request.infer([square[None]])[0]
        self._idle_requests.put(request)
        return output

    def _model(self) -> ov.CompiledModel:
        """Not at once, so that it takes no memory while another network is being compiled."""
        with self._importing:
            if self._imported is None:
                # A blob does not keep its floating point, and would get the processor's fastest.
                settings = stream_settings() | {PRECISION_HINT: self.precision.rpartition("-")[2]}
                self._imported = core().import_model(ov.Tensor(self._blob, shared_memory=True), "CPU", settings)
        return self._imported


@cache
def core() -> ov.Core:
    return ov.Core()


def stream_settings() -> dict[str, object]:
    return {
        "NUM_STREAMS": stream_count(),
        # Pinned, the finder's threads and the encoder's would queue for one core while another idles.
        "ENABLE_CPU_PINNING": False,
        # These fused kernels save 2% of a photo's time, but making them doubles a network's time to start.
        "SNIPPETS_MODE": "DISABLE",
    }
