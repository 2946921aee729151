"""Where torch trains, and whether bfloat16 is fast there."""

import torch

from pestscout.runtime.network import has_cuda


def training_device() -> str:
    return "cuda" if has_cuda() else "cpu"


def has_bfloat16(device: str) -> bool:
    """In hardware. Emulated, it would be slower than float32."""
    return torch.cuda.is_bf16_supported(False) if device == "cuda" else torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: str) -> torch.autocast:
    """Matrix products in bfloat16 where the hardware has it."""
    # The cache would hand out stale weights after an update inside the block.
    return torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device), cache_enabled=False)
