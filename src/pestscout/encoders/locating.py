"""An encoder that looks twice: at the specimen's picture, and at the object that it locates there."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.encoders.crops import crop_specimens
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.saliency import GRID, box_in, object_map
from pestscout.formats.photos import Photo
from pestscout.runtime.network import Recipe, load_network

if TYPE_CHECKING:
    import torch

_CHANNELS = 384


class Located(NamedTuple):
    embedding: Floats
    """The picture's, and after it the object's."""
    xyxy: Floats


@dataclass(frozen=True)
class LocatingEncoder(Encoder):
    foreground: tuple[float, ...] = ()
    """What co-segmentation learned. Without it, saliency alone locates."""

    def locate(self, photo: Photo, box: Floats) -> Located:
        """Within this box, and with no regard to any other photo."""
        seen, patches = read_patches(self, picture_of(photo, box, self.side))
        xyxy = boxes.absolute(box_in(object_map(patches, np.array(self.foreground, np.float32))), box)
        (own,) = load_network(self.recipe())(crop_specimens(photo, xyxy[None], self.side))
        return Located(np.concatenate([seen, own]), xyxy)


def picture_of(photo: Photo, box: Floats, side: int) -> Pixels:
    """Exactly the box, so that a place in the map is a place in the box."""
    return np.asarray(photo.render(box[None], side)[0])


def patch_recipe(encoder: Encoder) -> Recipe:
    plain = encoder.recipe()

    def build() -> "torch.nn.Module":
        from pestscout.encoders.patch_tap import PatchTap

        return PatchTap(plain.build(), (GRID, GRID, _CHANNELS))

    return Recipe(f"{plain.key} with its patches", plain.side, build)


def read_patches(encoder: Encoder, square: Pixels) -> tuple[Floats, Floats]:
    """The embedding, and (GRID², channels) features."""
    embedding, patches = np.split(load_network(patch_recipe(encoder))(square[None])[0], [-(GRID**2) * _CHANNELS])
    return embedding, patches.reshape(GRID**2, _CHANNELS)
