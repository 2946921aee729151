"""Any timm, transformers or open_clip image model, as one thing: pixels in, a summary and feature maps out."""

import inspect
import math
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pestscout.encoders.encoder import Encoder, read_config
from pestscout.encoders.open_clip_towers import ImageTower
from pestscout.errors import ModelError


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, encoder: Encoder, side: int, border: float = 0) -> None:
        """It sees any square at `side`, less this share of it at each edge."""
        super().__init__()
        self.side, self.border = side, border
        self.register_buffer("mean", 255 * torch.tensor(encoder.mean).view(1, -1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(encoder.std).view(1, -1, 1, 1))
        folder = encoder.folder()
        try:
            library = (
                ImageTower
                if encoder.reads_text
                else _Timm
                if "pretrained_cfg" in read_config(folder)
                else _Transformers
            )
            self.network = library(folder, side).eval().requires_grad_(False)
            self(torch.zeros(1, side, side, 3, dtype=torch.uint8))
        except Exception as error:  # Each architecture refuses in its own way.
            cause = str(error).partition("\n")[0]
            raise ModelError(f"'{encoder.name}' does not work as an image encoder at {side} px: {cause}") from error

    def forward(self, pixels: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The network's own summary, (batch, width), and a (batch, rows, columns, width) map a block or stage."""
        if border := round(self.border * int(pixels.shape[1])):
            pixels = pixels[:, border:-border, border:-border]
        images = pixels.permute(0, 3, 1, 2).float()
        if int(images.shape[-1]) != self.side:
            images = functional.interpolate(images, (self.side, self.side), mode="bilinear")
        summary, maps = self.network((images - self.mean) / self.std)
        # A few places in a transformer's maps are huge, and would drown the rest in an average.
        return summary, [functional.layer_norm(features, (int(features.shape[-1]),)) for features in maps]


class _Timm(nn.Module):
    def __init__(self, folder: Path, side: int) -> None:
        import timm

        super().__init__()
        fixed = read_config(folder)["pretrained_cfg"].get("fixed_input_size")
        self.model = timm.create_model(f"local-dir:{folder}", pretrained=True, **({"img_size": side} if fixed else {}))

    def forward(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        if hasattr(self.model, "forward_intermediates"):
            last, maps = self.model.forward_intermediates(images)
        else:
            last = self.model.forward_features(images)
            maps = [last]
        return self.model.forward_head(last, pre_logits=True), [features.permute(0, 2, 3, 1) for features in maps]


class _Transformers(nn.Module):
    def __init__(self, folder: Path, side: int) -> None:
        import transformers

        super().__init__()
        transformers.logging.set_verbosity_error()  # It reports the unused classifier of every checkpoint.
        transformers.logging.disable_progress_bar()
        model = transformers.AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32
        )
        self.model = getattr(model, "vision_model", model)  # CLIP and its kin hold a text model too.
        self.options: dict[str, Any] = {"output_hidden_states": True}
        if "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters:
            self.options["interpolate_pos_encoding"] = side != getattr(self.model.config, "image_size", side)

    def forward(self, images: Tensor) -> tuple[Tensor, list[Tensor]]:
        output = self.model(pixel_values=images, **self.options)
        last = output.last_hidden_state
        has_class_token = last.ndim == 3 and math.isqrt(int(last.shape[1])) ** 2 < int(last.shape[1])
        summary = last[:, 0] if has_class_token else _as_map(last).mean(dim=(1, 2))
        return summary, [_as_map(state) for state in output.hidden_states[1:]]


def _as_map(state: Tensor) -> Tensor:
    if state.ndim == 4:
        return state.permute(0, 2, 3, 1)
    side = math.isqrt(int(state.shape[1]))  # Class and register tokens come first.
    return torch.unflatten(state[:, -side * side :], 1, (side, side))
