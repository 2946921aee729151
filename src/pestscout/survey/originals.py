"""The photos' own bytes, which the survey keeps unchanged, and pictures made from them."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from pestscout import boxes
from pestscout.formats.photos import open_photo, turn_for
from pestscout.survey.database import Survey, one_row

_CROP_MARGIN = 1.25


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="pestscout-") as folder:
        yield Path(folder)


def read_original(survey: Survey, photo_id: int) -> bytes:
    if outside := survey.outside_photos.get(photo_id):
        return outside.read_bytes()
    with survey.reading() as db:
        return bytes(one_row(db, "no_photo", "SELECT content FROM originals WHERE photo_id = ?", photo_id)[0])


def copy_out(survey: Survey, photo_id: int, folder: Path) -> Path:
    """As a file, since only from a file does the decoder skip the pixels that are not needed."""
    path = folder / f"{photo_id}.jpg"  # The content decides the format.
    path.write_bytes(read_original(survey, photo_id))
    return path


def picture(survey: Survey, photo_id: int, side: int, around: tuple[int, int, int, int] | None = None) -> bytes:
    """An upright JPEG with no EXIF: of the whole photo, or of a square around one box."""
    with scratch_folder() as folder:
        photo = open_photo(copy_out(survey, photo_id, folder))
        with turn_for(photo):
            if around is None:
                image = photo.upright(side)
            else:
                box = np.array([around], dtype=float)
                square = boxes.around(boxes.centres(box), boxes.lengths(box)[:, None] * _CROP_MARGIN, photo.size)
                image = Image.fromarray(photo.reduced(square[0], max(int(boxes.lengths(square)[0] // side), 1)))
                image.thumbnail((side, side))
    content = io.BytesIO()
    image.save(content, "jpeg", quality=86)
    return content.getvalue()
