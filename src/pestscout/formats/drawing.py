"""Drawing findings on copies of their photos."""

import io
import logging
import os
import zlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from PIL import Image, ImageColor, ImageDraw, ImageFont

from pestscout.errors import PestscoutError
from pestscout.formats.atomic import replacing
from pestscout.formats.file_names import stems_for
from pestscout.formats.photos import DRAWN_SUFFIX, Photo, PhotoSource
from pestscout.results import Finding

logger = logging.getLogger(__name__)

MAX_SIDE = 4000
_SMALLEST_TEXT, _LONGEST_TEXT = 12, 200
_MARK = b"Drawn by pestscout"  # A JPEG comment, which tells a drawing that may be replaced from an original.
# Pillow looks for these names in the system's font folders.
_CJK_FONTS = (
    *("msyh.ttc", "msyh.ttf", "simhei.ttf", "simsun.ttc", "msjh.ttc"),  # Windows
    *("PingFang.ttc", "Hiragino Sans GB.ttc", "STHeiti Medium.ttc", "Arial Unicode.ttf"),  # macOS
    *("NotoSansCJK-Regular.ttc", "NotoSansCJK-VF.ttc", "NotoSansCJKsc-Regular.otf", "NotoSansSC-Regular.otf"),
    *("SourceHanSans-Regular.ttc", "SourceHanSansCN-Regular.otf", "wqy-microhei.ttc", "wqy-zenhei.ttc"),
)


def draw_findings(photo: Photo, findings: Sequence[Finding]) -> Image.Image:
    """The upright photo with a box and a label for each specimen."""
    picture = photo.upright(MAX_SIDE)
    pen = ImageDraw.Draw(picture)
    scale = max(picture.size) / max(photo.size)
    specimens = [
        (finding, [edge * scale for edge in finding_box(finding, photo.size)])
        for finding in findings
        if finding.status in ("named", "unknown")
    ]
    for finding, box in specimens:
        pen.rectangle(box, outline=species_colour(finding.species), width=max(2, max(picture.size) // 400))
    for finding, box in specimens:  # After all the boxes, so that no line crosses a label.
        # Small specimens get smaller text, or their labels would hide their neighbours.
        text_size = min(max((box[2] - box[0]) / 6, max(picture.size) / 90), max(picture.size) / 45)
        label = _label(finding, max(round(text_size), _SMALLEST_TEXT))
        paste_label(picture, label, box[0], box[1] - label.height)
    return picture


def text_label(text: str, text_size: int, colour: tuple[int, ...]) -> Image.Image:
    """One line of black text on a colour, in a font that has its characters."""
    text = " ".join(text[:_LONGEST_TEXT].encode(errors="replace").decode().split())
    font = _font(None if text.isascii() else cjk_font_path(), text_size)
    size = round(font.getlength(text) + text_size / 2), round(text_size * 1.4)
    label = Image.new("RGB", size, colour)
    ImageDraw.Draw(label).text((size[0] / 2, size[1] / 2), text, fill="black", font=font, anchor="mm")
    return label


def paste_label(picture: Image.Image, label: Image.Image, left: float, top: float) -> None:
    """Moved and shrunk as needed to lie within the picture."""
    label.thumbnail(picture.size)
    left, top = min(left, picture.width - label.width), min(top, picture.height - label.height)
    picture.paste(label, (max(round(left), 0), max(round(top), 0)))


def species_colour(species: str | None) -> tuple[int, ...]:
    """The same in every run, and light enough for black text. White for an unknown specimen."""
    if species is None:
        return (255, 255, 255)
    shade, hue = divmod(zlib.crc32(species.encode(errors="replace")), 360)
    return ImageColor.getrgb(f"hsl({hue}, 100%, {66 + shade % 12}%)")


def finding_box(finding: Finding, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """Within a photo of this size, and all of it for a finding without a box."""
    width, height = size
    return finding.xmin or 0, finding.ymin or 0, min(finding.xmax or width, width), min(finding.ymax or height, height)


def _label(finding: Finding, text_size: int) -> Image.Image:
    text = finding.species or "unknown"
    if finding.species and finding.confidence is not None:
        text += f" {finding.confidence:.0%}"
    return text_label(text, text_size, species_colour(finding.species))


@lru_cache(maxsize=32)
def _font(path: str | None, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(path, size) if path else ImageFont.load_default(size)


@cache
def cjk_font_path() -> str | None:
    for name in _CJK_FONTS:
        with suppress(OSError):
            return str(ImageFont.truetype(name).path)
    logger.warning("No Chinese font is installed, so some labels will show empty boxes. Install Noto Sans CJK.")
    return None


def save_drawing(path: Path, photo: Photo, findings: Sequence[Finding]) -> None:
    content = io.BytesIO()  # Given a file, Pillow overlooks a write that a full disk cuts short.
    # Full-resolution colour keeps thin coloured lines sharp.
    draw_findings(photo, findings).save(content, "JPEG", quality=90, subsampling=0, comment=_MARK)
    with replacing(path) as scratch:
        scratch.write_bytes(content.getbuffer())


class DrawingFolder:
    """Gives drawings names that clash neither with each other nor with an original."""

    def __init__(self, folder: Path) -> None:
        if folder.is_file():
            raise PestscoutError(f"{folder} is a file; drawn photos need a folder")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._taken: set[str] = set()

    def claim(self, source: PhotoSource) -> Path:
        original = Path(source if isinstance(source, str | os.PathLike) else "photo")
        paths = (self.folder / f"{stem}{DRAWN_SUFFIX}" for stem in stems_for(original))
        # Windows and macOS take names that differ only by case as one.
        path = next(path for path in paths if path.name.casefold() not in self._taken and _is_replaceable(path))
        self._taken.add(path.name.casefold())
        return path


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as file:
        return _MARK in file.read(64)
