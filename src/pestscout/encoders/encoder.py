"""The record that says which pretrained network encodes photos, and how they are prepared for it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pestscout.errors import ModelError
from pestscout.runtime import weights
from pestscout.runtime.network import Recipe

if TYPE_CHECKING:
    import torch

    from pestscout.encoders.backbone import Backbone

# The built-in model was made with these weights, whatever the publisher's main branch comes to hold.
_PINNED_REVISIONS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/tf_efficientnetv2_s.in21k_ft_in1k": "ea9abc143ea2b9d8e1ec1de277bce02149b9cf0e",
}
_QUICK_DIGESTS = (
    "924a4931e1245cad6c0390def684604ee8c2d19c03d64cb111c02084ebc16bea",
    "037b3543b82831fd1749e955ae83bab3cc6510156af2c145c2b586598065cc27",
)
# Beside a partner, a network loses little at this side, and takes under two thirds of the time that it does at 224.
_MOST_LEAD_SIDE = 168
# A quick one leaves out a crop's outermost ring of patches, which is background, and sees the rest as large.
_QUICK_LEAD_SIDE, _QUICK_BORDER = 140, 1 / 14
_IMAGENET_MEAN, _IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Encoder:
    name: str
    """A model on Hugging Face, or the absolute path of a folder."""
    revision: str | None
    """The hub's commit; None for a folder."""
    digest: str
    """The weights' fingerprint. Embeddings are comparable when digests are equal."""
    side: int
    mean: tuple[float, ...]
    std: tuple[float, ...]
    with_map: bool = False
    """Whether each embedding ends in the last feature map, for the gate."""
    small_side: int | None = None
    """The side at which it sees specimens of a few dozen pixels, if not `side`."""
    reads_text: bool = False
    """Whether it is an open_clip model, whose text tower places a bare name beside the photos."""
    partner: "Encoder | None" = None
    """A second network, whose embedding follows this one's. Finding, tuning and CVL use only the first."""
    quick: bool = field(default=False, repr=False)
    """In int8 and on fewer patches, as was measured for the default pair. Its embeddings stay in the same space, so
    it is not in the `repr`, by which a survey knows whose sketches are comparable."""

    def __post_init__(self) -> None:
        if not 16 <= self.side <= 1024:
            raise ModelError(f"the encoder '{self.name}' asks for photos of {self.side} px; the limits are 16 and 1024")

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Encoder":
        """From `dataclasses.asdict`, by way of JSON."""
        partner = record.get("partner") and Encoder.from_record(record["partner"])
        return cls(**{**record, "mean": tuple(record["mean"]), "std": tuple(record["std"]), "partner": partner})

    @property
    def members(self) -> list["Encoder"]:
        return [self, self.partner] if self.partner else [self]

    @property
    def lead(self) -> "Encoder":
        return replace(self, partner=None, quick=False)

    @property
    def title(self) -> str:
        """As `--encoder` takes it."""
        return "+".join(member.name for member in self.members)

    def holds(self, other: "Encoder") -> bool:
        """Whether all of the other's weights are among these."""
        return {member.digest for member in other.members} <= {member.digest for member in self.members}

    def located(self, copy: "Encoder") -> "Encoder":
        """Taking its weights from where `copy` has them, if they are the same."""
        same = next((member for member in copy.members if member.digest == self.digest), self)
        partner = self.partner and self.partner.located(copy)
        return replace(self, name=same.name, revision=same.revision, partner=partner)

    @property
    def key(self) -> str:
        return repr((self.digest, self.mean, self.std)) + " quick" * self.quick

    def folder(self) -> Path:
        """Where the weights are, downloaded if need be and checked."""
        folder = weights.download(self.name, self.revision) if self.revision else Path(self.name)
        if not folder.is_dir():
            raise ModelError(f"the model's encoder is no longer in {folder}: give its folder with --encoder")
        if weights.digest(folder) != self.digest:
            raise ModelError(f"the weights in {folder} are not those that the model was trained with")
        return folder

    def build_backbone(self) -> "Backbone":
        from pestscout.encoders.backbone import Backbone

        if self.quick and self.side > _QUICK_LEAD_SIDE:
            return Backbone(self, _QUICK_LEAD_SIDE, _QUICK_BORDER)
        return Backbone(self, min(self.side, _MOST_LEAD_SIDE) if self.partner else self.side)

    def recipe(self) -> Recipe:
        def build() -> "torch.nn.Module":
            from pestscout.encoders.pooling import Embedder

            partner = replace(self.partner, side=self.side).build_backbone() if self.partner else None
            return Embedder(self.build_backbone(), self.with_map, partner)

        keys = " ".join(member.key for member in self.members)
        return Recipe(f"embedder-1 {keys}" + " with its map" * self.with_map, self.side, build, self.quick)


def resolve_encoder(name: str | os.PathLike[str]) -> Encoder:
    """Look up a folder, a hub name such as `timm/resnet50.a1_in1k`, or a bare timm name such as `resnet50`.

    Two of them, joined by `+`, are a pair.
    """
    lead, plus, partner = os.fspath(name).rpartition("+")
    if plus and not Path(name).is_dir():
        pair = replace(_resolve_one(lead), partner=_resolve_one(partner))
        return replace(pair, quick=tuple(member.digest for member in pair.members) == _QUICK_DIGESTS)
    return _resolve_one(name)


def _resolve_one(name: str | os.PathLike[str]) -> Encoder:
    name, revision = os.fspath(name).removeprefix("hf-hub:"), None
    if Path(name).is_dir():
        folder = Path(name).resolve()
        name = str(folder)
    else:
        name = _hub_name(name)
        folder = weights.download(name, _PINNED_REVISIONS.get(name))
        revision = folder.name
    try:
        return Encoder(
            name, revision, weights.digest(folder), *_preparation(folder), reads_text=weights.holds_open_clip(folder)
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"'{name}' is not a timm, transformers or open_clip image model: {error}") from error


def read_config(folder: Path, file: str = "config.json") -> dict[str, Any]:
    return dict(json.loads((folder / file).read_bytes()))


def _hub_name(name: str) -> str:
    if name.count("/") == 1 and not name.startswith((".", "/")):
        return name
    import timm

    try:
        return str(timm.get_pretrained_cfg(name).hf_hub_id or name)
    except (RuntimeError, AttributeError) as error:
        raise ModelError(f"the encoder '{name}' is no folder, timm model or Hugging Face name") from error


def _preparation(folder: Path) -> tuple[int, tuple[float, ...], tuple[float, ...]]:
    """The side, mean and spread that the network was trained with."""
    if weights.holds_open_clip(folder):
        config = read_config(folder, weights.OPEN_CLIP_CONFIG)
        side, colours = config["model_cfg"]["vision_cfg"].get("image_size", 224), config["preprocess_cfg"]
        return min(side) if isinstance(side, list) else side, tuple(colours["mean"]), tuple(colours["std"])
    config = read_config(folder)
    if timm_config := config.get("pretrained_cfg"):
        return timm_config["input_size"][-1], tuple(timm_config["mean"]), tuple(timm_config["std"])
    has_processor = (folder / "preprocessor_config.json").exists()
    processor = read_config(folder, "preprocessor_config.json") if has_processor else {}
    size = processor.get("crop_size") or processor.get("size") or min(config.get("image_size", 224), 224)
    side = min(value for value in size.values() if value) if isinstance(size, dict) else size
    return side, tuple(processor.get("image_mean", _IMAGENET_MEAN)), tuple(processor.get("image_std", _IMAGENET_STD))
