"""Boxes labelled `unknown`: they show a finder where a specimen is, and teach no species."""

from dataclasses import dataclass

import numpy as np

from pestscout.arrays import Floats
from pestscout.guide import Box, LabelledPhoto, name_key

UNKNOWN_LABEL = "unknown"


def means_unknown(label: str) -> bool:
    return name_key(label) in (UNKNOWN_LABEL, "未知")


@dataclass(frozen=True)
class PartlyNamedPhoto(LabelledPhoto):
    unnamed: tuple[Box, ...] = ()

    @property
    def xyxy(self) -> Floats:
        """The boxes of `specimens`, and then the unnamed ones."""
        return np.concatenate([super().xyxy, np.reshape(self.unnamed, (-1, 4))])
