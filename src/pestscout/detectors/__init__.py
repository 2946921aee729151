"""Finding specimens in a photo."""

from collections.abc import Sequence

from pestscout.detectors.finder import Finder
from pestscout.encoders.encoder import Encoder
from pestscout.guide import LabelledPhoto


def _train_dense(photos: Sequence[LabelledPhoto], encoder: Encoder, start: Finder | None) -> Finder | None:
    """A finder that is trained further keeps its own encoder. With no box to learn from, `start` stands."""
    if not any(len(photo.xyxy) for photo in photos):
        return start
    from pestscout.detectors.training import train_finder  # Imports torch.

    return train_finder([photo for photo in photos if photo.boxed], start.encoder if start else encoder, start)


DETECTORS = {"dense": _train_dense}
