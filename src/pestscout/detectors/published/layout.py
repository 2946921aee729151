"""What decides the shapes of a detector's network."""

from dataclasses import dataclass
from typing import Literal, get_args

Family = Literal["faster-rcnn", "retinanet", "tood"]
Backbone = Literal["resnet18", "resnet50", "resnet101", "resnext50_32x4d", "resnext101_32x8d"]
"""As torchvision names them."""

MULTIPLE = 32
"""Of a side, for the backbone's stride; and of a width, for the groups that are normalised together."""
LARGEST_SIDE, LARGEST_WIDTH = 4096, 1024


@dataclass(frozen=True)
class Layout:
    family: Family
    backbone: Backbone
    side: int
    width: int
    classes: int
    group_norm: bool = True
    """In RetinaNet's towers, which learn faster with it. The published COCO weights have none."""

    def __post_init__(self) -> None:
        """A model file may come from anyone, and its backbone is looked up by name."""
        sizes = (self.side, LARGEST_SIDE), (self.width, LARGEST_WIDTH)
        if not (
            self.family in get_args(Family)
            and self.backbone in get_args(Backbone)
            and all(isinstance(size, int) and 0 < size <= largest and not size % MULTIPLE for size, largest in sizes)
        ):
            raise ValueError(f"no detector has the layout {self}")
