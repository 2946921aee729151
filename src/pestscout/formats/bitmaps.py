"""Decoding files, PIL images and arrays to opaque 8-bit pixels. Every fault becomes a `PhotoError`."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from pestscout.arrays import Pixels
from pestscout.errors import PhotoError
from pestscout.formats.orientation import read_orientation, turned_size

MAX_PIXELS = 250_000_000

# Pillow's limit is one for the whole process, and lies under a large scan. Its warning would only repeat our refusal.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Damaged EXIF is passed over, and damaged pixels are an error of our own.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")

# Pillow reads many more, and runs Ghostscript for EPS. MPO opens as JPEG.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF")
_TOO_LARGE = f"the photo has more than {MAX_PIXELS // 10**6} million pixels; shrink it or cut it into parts"
_JPEG_END = b"\xff\xd9"
File = Path | bytes


class Header(NamedTuple):
    upright_size: tuple[int, int]
    orientation: int
    pending_orientation: int
    """What remains to be applied to the decoded pixels."""


class Bitmap(NamedTuple):
    image: Image.Image
    """RGB, or L for a grey photo, which takes a quarter of the memory."""
    reduction: int = 1
    """Full-size pixels to one of these, each way."""


def read_header(source: File) -> Header:
    with _opened(source) as image:
        orientation = read_orientation(image)
        pending = 1 if image.format == "TIFF" else orientation  # Pillow turns a TIFF, and its size, by itself.
        return Header(turned_size(image.size, pending), orientation, pending)


def decode(source: File, max_reduction: float) -> Bitmap:
    """A JPEG comes at 1/2, 1/4 or 1/8 size where `max_reduction` allows, which is several times faster."""
    with _opened(source) as image:
        width, height = image.size
        reduction = max(step for step in (1, 2, 4, 8) if step <= min(max_reduction, width, height))
        drafted = image.draft(None, wanted := (width // reduction, height // reduction))
        image.load()
        if image.format == "PNG":  # Loading skips the checksums, and takes a download that ends in zeros for whole.
            with _opened(source) as again:
                again.verify()
        elif other_end := _with_other_end(source, image):
            with Image.open(io.BytesIO(other_end), formats=(*_FORMATS, str(image.format))) as again:
                again.draft(None, wanted)
                if again.tobytes() != image.tobytes():
                    raise PhotoError("the photo is truncated or damaged: its last part is missing")
        # Pillow may choose another step for a photo only a few pixels wide.
        return Bitmap(_flatten(image), round(width / drafted[1][2]) if drafted else 1)


def _with_other_end(source: File, image: Image.Image) -> bytes | None:
    """A file that may have lost its end, with other bytes there. A whole photo's pixels do not depend on them."""
    if image.format in ("JPEG", "MPO"):
        # Where an end marker comes too early, the decoder paints the rest grey. So does many a data set's padding.
        ends_grey = np.isin(image.getpixel((-1, -1)) or 0, (127, 128)).all()
        if ends_grey and (content := _content(source)).endswith(_JPEG_END):
            return content[:-2].rstrip(b"\xff") + b"U" * 256 + _JPEG_END
    elif image.format in ("WEBP", "HEIF", "AVIF"):
        content = _content(source)
        kept = len(content.rstrip(b"\0")) + 16  # Enough for the header of any padding.
        # A plain background is coded as a few zeros, or in lossless WebP as any number.
        if len(content) - kept > 128 + image.width * image.height // 1024 and b"VP8L" not in content:
            return content[:kept].ljust(len(content), b"U")
    return None


def _content(source: File) -> bytes:
    return source if isinstance(source, bytes) else source.read_bytes()


def from_image(image: Image.Image) -> tuple[Bitmap, int]:
    """The pixels of a caller's image, shared where possible and never written to, and its orientation."""
    with _as_photo_errors():
        _check_size(image.size)
        image.load()  # Before reading the orientation, which loading a TIFF applies and removes.
        return Bitmap(_flatten(image)), read_orientation(image)


def from_array(array: NDArray[Any]) -> Image.Image:
    if not isinstance(array, np.ndarray):
        raise PhotoError(f"expected a path, a PIL image or a NumPy array, not {type(array).__name__}")
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)):
        raise PhotoError(f"expected an array of height × width, or height × width × 1, 3 or 4, not {array.shape}")
    _check_size((array.shape[1], array.shape[0]))
    return Image.fromarray(_to_eight_bits(array[..., 0] if array.shape[2:] == (1,) else array))


def _to_eight_bits(array: NDArray[Any]) -> Pixels:
    if array.dtype == np.uint8:
        return array
    if array.dtype.type is np.uint16:  # In either byte order.
        return np.asarray(array >> 8, dtype=np.uint8)
    found = str(array.dtype)
    if array.dtype.kind == "f":
        low, high = array.min(), array.max()
        if low > -1e-3 and high < 1 + 1e-3:  # Rounding errors pass, and NaN does not.
            return np.asarray(array * 255 + 0.5, dtype=np.uint8)
        found = f"floats from {low:g} to {high:g}"
    raise PhotoError(f"expected pixels as uint8, uint16 or floats from 0 to 1, not {found}")


def _flatten(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        return Image.fromarray(_to_eight_bits(np.asarray(image)))  # Pillow's convert would clip at 255.
    if image.mode in ("I", "F"):
        # These modes have no set range: take the smallest usual one that holds the values.
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0).clip(min=0)
        brightest = float(values.max())
        white = next(top for top in (1, 255, 65535, brightest) if top >= brightest)
        return Image.fromarray(_to_eight_bits(values / white))
    if image.has_transparency_data:
        see_through = image if image.mode == "RGBA" else image.convert("RGBA")
        page = Image.new("RGB", image.size, "white")
        page.paste(see_through, mask=see_through)
        return page
    mode = "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _check_size(size: tuple[int, int]) -> None:
    if 0 in size:
        raise PhotoError("the photo has no pixels")
    if size[0] * size[1] > MAX_PIXELS:
        raise PhotoError(_TOO_LARGE)


@contextmanager
def _opened(source: File) -> Iterator[Image.Image]:
    # Given a path, Pillow would map some files into memory, which keeps them locked on Windows.
    with _as_photo_errors(), io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        start = file.read(32)
        if not start:
            raise PhotoError("the file is empty")
        is_heic = start[4:8] == b"ftyp" and any(brand in start for brand in (b"heic", b"heix", b"hevc"))
        if is_heic:
            _register_heic()
        with Image.open(file, formats=("HEIF",) if is_heic else _FORMATS) as image:
            _check_size(image.size)
            yield image


def _register_heic() -> None:
    try:
        import pillow_heif
    except ImportError:
        raise PhotoError("reading HEIC needs the extra pestscout[heic]: pip install pillow-heif") from None
    pillow_heif.register_heif_opener()


@contextmanager
def _as_photo_errors() -> Iterator[None]:
    try:
        yield
    except PhotoError:
        raise
    except FileNotFoundError as error:
        raise PhotoError("the file does not exist") from error
    except UnidentifiedImageError as error:
        raise PhotoError("the file is damaged, or is not a JPEG, PNG, WebP, TIFF, BMP, GIF, AVIF or HEIC") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(_TOO_LARGE) from error
    except MemoryError as error:
        raise PhotoError("there is not enough memory to decode the photo") from error
    except Exception as error:  # Pillow's decoders raise many types on bad bytes.
        if isinstance(error, OSError) and error.strerror:
            raise PhotoError(f"the file cannot be read: {error.strerror.lower()}") from error
        raise PhotoError(f"the photo is truncated or damaged: {' '.join(str(error).split())}") from error
