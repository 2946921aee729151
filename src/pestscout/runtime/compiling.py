"""From a torch module to a compiled network, at a precision that is checked on this processor."""

import ctypes
import gc
import io
import logging
import platform
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import numpy as np
import openvino as ov
import torch
from openvino import opset13 as ops

from pestscout.arrays import Floats, Pixels
from pestscout.runtime.agreement import TOLERANCE, probe_pictures, relative_error
from pestscout.runtime.compiled_network import (
    LABEL_BYTES,
    PRECISION_HINT,
    Blob,
    CompiledNetwork,
    CompileError,
    core,
    stream_settings,
)
from pestscout.runtime.int8 import quantise
from pestscout.runtime.network import Recipe
from pestscout.runtime.torch_backend import TorchNetwork
from pestscout.runtime.workers import stream_count

logger = logging.getLogger(__name__)

# Sound int8 is 0.13 off on the probes, the smoothest of which gives a convolutional network little to round.
_INT8_TOLERANCE = 0.2
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def compile_network(recipe: Recipe) -> Blob:
    """At the fastest precision that the recipe allows and that agrees with torch's float32 on this processor."""
    module, probes = recipe.build(), probe_pictures(recipe.side)
    logger.info("Compiling a network for this processor, once")  # Now that its weights are known to be there.
    expected = np.concatenate(list(map(TorchNetwork(module, "cpu"), probes[:, None])))
    if recipe.int8 and _has_exact_int8():
        quantise(module)
        release_memory()
        with suppress(CompileError):
            return _converted(module, probes, expected, "int8-")
        module = recipe.build().eval()
    return _converted(module, probes, expected)


def release_memory() -> None:
    """Tracing leaves cycles that hold copies of the weights, and glibc keeps hundreds of megabytes that are free."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _converted(module: torch.nn.Module, probes: Pixels, expected: Floats, prefix: str = "") -> Blob:
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):  # Tracing warns of shapes that we fix anyway.
            example = torch.tensor(probes[:1])
            # Its own check would trace twice more, for 300 MB and half of the time.
            traced = torch.jit.trace(module, example, check_trace=False)
            graph = ov.convert_model(traced, example_input=example, input=[example.shape])
        release_memory()
        # No x86 has bf16 without VNNI. One that ONEDNN_MAX_CPU_ISA holds back claims to, and OpenVINO then crashes.
        fastest: list[dict[str, str]] = [] if _IS_X86 and not _has_exact_int8() else [{}]
        for hint in (*fastest, {PRECISION_HINT: "f32"}):
            blob = _exported(core().compile_model(graph, "CPU", stream_settings() | hint), prefix)
            if _agrees(CompiledNetwork(blob), probes, expected):
                return blob
    except Exception as error:  # Conversion raises whatever the traced code does.
        raise CompileError(f"OpenVINO cannot convert this network ({type(error).__name__})") from error
    raise CompileError("OpenVINO's answers disagree with float32")


def _exported(model: ov.CompiledModel, prefix: str) -> Blob:
    stream = model.export_model()
    stream.seek(0, io.SEEK_END)
    stream.write(f"openvino-{prefix}{model.get_property(PRECISION_HINT).get_type_name()}".ljust(LABEL_BYTES).encode())
    return np.frombuffer(stream.getbuffer(), np.uint8)


def _agrees(network: CompiledNetwork, probes: Pixels, expected: Floats) -> bool:
    """Checked as it will be used, from its stored form and on all streams at once."""
    with ThreadPoolExecutor(stream_count()) as pool:
        errors = [relative_error(answer, expected) for answer in pool.map(network, [probes] * stream_count())]
    error = float(np.max(errors))
    logger.debug("%s differs from float32 by %.4f", network.precision, error)
    return error <= (_INT8_TOLERANCE if "int8" in network.precision else TOLERANCE)


@cache
def _has_exact_int8() -> bool:
    """Without VNNI, x86 adds pairs of products in 16 bits, which overflow. On Arm, wrong answers are reported."""
    if not _IS_X86:
        return False
    size = 64
    pixels = ops.parameter([size, size], np.float32)
    levels = ops.fake_quantize(pixels, *map(np.float32, (0, 255, 0, 255)), 256)
    weights = ops.multiply(ops.convert(ops.constant(np.full((size, size), 127, np.int8)), np.float32), np.float32(0.5))
    graph = ov.Model(ops.matmul(levels, weights, False, True), [pixels])
    products = core().compile_model(graph, "CPU")(np.full((size, size), 255, np.float32))[0]
    return bool(np.allclose(products, size * 255 * 127 / 2, rtol=0.01))
