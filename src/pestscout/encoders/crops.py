"""The pixels of a specimen that the encoder sees, the same in training and in use."""

import numpy as np

from pestscout.arrays import Floats, Pixels
from pestscout.formats.photos import Photo

# Boxes are often tight enough to cut off legs and antennae.
_MARGIN = 1.15


def crop_specimens(photo: Photo, xyxy: Floats, side: int) -> Pixels:
    """A square around each box, so that a slender insect stays slender. It is cut where it leaves the photo."""
    centres = (xyxy[:, :2] + xyxy[:, 2:]) / 2
    reach = np.maximum((xyxy[:, 2:] - xyxy[:, :2]).max(axis=1, keepdims=True) * _MARGIN / 2, 1)
    return photo.render(np.hstack([centres - reach, centres + reach]), side)
