"""Running a network on the CPU through OpenVINO: compiled once, and kept in the cache."""

import zlib

import openvino as ov

from pestscout.runtime.cache import keep_network, kept_network
from pestscout.runtime.compiled_network import RANGES_PATH, CompiledNetwork, core, stream_settings
from pestscout.runtime.network import Recipe


def load_compiled(recipe: Recipe) -> CompiledNetwork:
    key = _cache_key(recipe)
    if (blob := kept_network(key)) is not None:
        network = CompiledNetwork(blob)
        network.wake()
        return network
    from pestscout.runtime.compiling import compile_network, release_memory  # Imports torch.

    blob = compile_network(recipe)
    release_memory()
    return CompiledNetwork(keep_network(key, blob))


def _cache_key(recipe: Recipe) -> str:
    processor = [core().get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    ranges = recipe.int8 and zlib.crc32(RANGES_PATH.read_bytes())
    return repr((recipe.key, recipe.side, ranges, ov.get_version(), processor, stream_settings()))
