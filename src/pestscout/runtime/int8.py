"""Layers that multiply in 8-bit integers, which takes half the time of bf16 on a processor with VNNI.

Each input channel has a range of its own, measured on photos and folded into the weights. A transformer's few huge
channels would otherwise leave the others no levels. A layer with no measured range stays in floating point.
"""

import zlib
from collections.abc import Iterable, Mapping

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from pestscout.runtime.compiled_network import RANGES_PATH

Layer = nn.Linear | nn.Conv2d
_LEVELS = 127
# Powers to which a layer's ranges are raised, to even them out.
_EVENNESS = (1.0, 0.8, 0.6, 0.4)


class Int8Layer(nn.Module):
    gain: Tensor
    shift: Tensor
    levels: Tensor
    scale: Tensor

    def __init__(self, layer: Layer, ranges: Tensor) -> None:
        super().__init__()
        middle, reach, mean = ranges.float().view(3, -1, *[1] * (layer.weight.ndim - 2))
        self.is_signed = _pads(layer)
        step = reach / _LEVELS
        # Unsigned levels are faster, but only a signed level 0 can stand for the zeros that a convolution pads with.
        origin = torch.zeros_like(middle) if self.is_signed else middle - reach
        stepped = layer.weight * step
        scale = stepped.abs().amax(tuple(range(1, stepped.ndim)), keepdim=True).clamp(min=1e-12) / _LEVELS
        levels = (stepped / scale).round()
        # The bias makes good what rounding the weights does to the mean input.
        bias = (layer.weight * mean - levels * scale * (mean - origin) / step).flatten(1).sum(dim=1)
        layer.bias = nn.Parameter(bias if layer.bias is None else bias + layer.bias, requires_grad=False)
        del layer.weight
        self.layer = layer
        buffers = {"gain": 1 / step, "shift": -origin / step, "levels": levels.to(torch.int8), "scale": scale}
        for name, values in buffers.items():
            self.register_buffer(name, values)

    def forward(self, inputs: Tensor) -> Tensor:
        """OpenVINO takes these steps for one integer product."""
        self.layer.weight = self.levels.float() * self.scale
        stepped = inputs * self.gain if self.is_signed else inputs * self.gain + self.shift
        limits = (-128, 127) if self.is_signed else (0, 255)
        outputs: Tensor = self.layer(torch.fake_quantize_per_tensor_affine(stepped, 1.0, 0, *limits))
        del self.layer.weight
        return outputs


def quantise(module: nn.Module, ranges: Mapping[str, Tensor] | None = None) -> None:
    ranges = load_file(RANGES_PATH) if ranges is None else ranges
    with torch.no_grad():
        for name, layer in _layers(module).items():
            if (key := _fingerprint(layer)) in ranges:
                module.set_submodule(name, Int8Layer(layer, ranges[key]))


def measure_ranges(runs: Iterable[tuple[nn.Module, Tensor]]) -> dict[str, Tensor]:
    """From modules and batches of their inputs. A layer that several of them share gets one range for all."""
    seen: dict[str, tuple[Layer, list[Tensor]]] = {}

    def note(layer: Layer, inputs: tuple[Tensor, ...]) -> None:
        rows = (inputs[0].movedim(1, -1) if isinstance(layer, nn.Conv2d) else inputs[0]).flatten(0, -2)
        if len(rows) > len(inputs[0]):  # A layer that runs once a picture costs nothing.
            figures = [rows.amin(dim=0), rows.amax(dim=0), rows.mean(dim=0), rows.var(dim=0)]
            seen.setdefault(_fingerprint(layer), (layer, []))[1].append(torch.stack(figures))

    with torch.no_grad():
        for module, batch in runs:
            hooks = [layer.register_forward_pre_hook(note) for layer in _layers(module).values()]
            module.eval()(batch)
            for hook in hooks:
                hook.remove()
        return {key: _best_ranges(layer, torch.stack(figures, dim=1)) for key, (layer, figures) in seen.items()}


def _best_ranges(layer: Layer, figures: Tensor) -> Tensor:
    """Nothing that was seen is cut off. Narrow ranges are widened where that spares the weights more than it costs."""
    low, high, mean, variance = figures[0].amin(dim=0), figures[1].amax(dim=0), *figures[2:].mean(dim=1)
    middle = torch.zeros_like(low) if _pads(layer) else (low + high) / 2
    reach = torch.maximum(high - middle, middle - low)
    reach = reach.clamp(min=max(float(reach.median()) / 50, 1e-3))
    weights = layer.weight.reshape(len(layer.weight), len(reach), -1)

    def squared_error(reach: Tensor) -> float:
        stepped = weights * reach[:, None]
        of_weights = stepped.abs().amax(dim=(1, 2)).square().sum() * (variance / reach**2).sum() * weights.shape[2]
        return float(stepped.square().sum() + of_weights)

    best = min((reach.max() * (reach / reach.max()) ** power for power in _EVENNESS), key=squared_error)
    return torch.stack([middle, best, mean]).half()


def _layers(module: nn.Module) -> dict[str, Layer]:
    """Not the one that reads pixels, nor depthwise convolutions, which lose most and gain least."""
    return {
        name: layer
        for name, layer in module.named_modules()
        if isinstance(layer, Layer) and layer.weight.shape[1] > 3 and getattr(layer, "groups", 1) == 1
    }


def _pads(layer: Layer) -> bool:
    return isinstance(layer, nn.Conv2d) and layer.kernel_size != (1, 1)


def _fingerprint(layer: Layer) -> str:
    """By its weights, since libraries rename their layers."""
    return f"{zlib.crc32(layer.weight.detach().contiguous().numpy().data):08x}"
