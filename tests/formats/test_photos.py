import io
import struct
import sys
import warnings
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from pestscout import boxes
from pestscout.errors import PhotoError
from pestscout.formats import bitmaps
from pestscout.formats.orientation import stored_to_upright
from pestscout.formats.photos import list_photos, open_photo

QUARTERS = np.array([[[220, 30, 30], [30, 200, 30]], [[30, 30, 220], [230, 220, 40]]], dtype=np.uint8)
ORIENTATIONS = range(1, 9)


def quartered(size=(96, 64)):
    return Image.fromarray(QUARTERS).resize(size, Image.Resampling.NEAREST)


def smooth(size):
    noise = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize(size, Image.Resampling.BICUBIC)


def exif_of(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def pillow_turned(image, orientation):
    image = image.copy()
    image.info["exif"] = exif_of(orientation).tobytes()
    return Image.fromarray(np.asarray(ImageOps.exif_transpose(image)))


def save_stored(upright, path, orientation):
    pillow_turned(upright, {6: 8, 8: 6}.get(orientation, orientation)).save(path, exif=exif_of(orientation), quality=95)
    return path


def encoded(image, file_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def render_whole(source, side=16):
    photo = open_photo(source)
    return photo.render(boxes.whole(photo.size), side)[0]


def quarter_colours(source):
    return render_whole(source)[4::8, 4::8]


def difference(first, second):
    return np.abs(np.asarray(first, dtype=float) - np.asarray(second)).mean()


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_listing_is_recursive_sorted_and_skips_system_files(tmp_path, monkeypatch):
    photos = ["a/x.JPG", "a/y.heic", "b/x.JPG", "稻田 1/🐛.Png"]
    touch(tmp_path / ".in", *photos, ".DS_Store", "a/._x.JPG", "Thumbs.db", "__MACOSX/x.jpg", ".git/x.jpg", "a.txt")
    monkeypatch.chdir(tmp_path)
    assert list_photos(Path(".in")) == [Path(".in", name) for name in photos]


def test_listing_knows_a_photo_without_its_extension_but_not_its_backup(tmp_path):
    photos = ["a.jpg", "b", "c.jpg_large", "d.dat"]
    for name in [*photos, "a.jpg.bak", "a.jpg_original", "film.THM"]:
        (tmp_path / name).write_bytes(encoded(quartered(), "PNG" if name == "b" else "JPEG"))
    (tmp_path / "raw.cr2").write_bytes(encoded(quartered(), "TIFF"))
    assert list_photos(tmp_path) == [tmp_path / name for name in photos]


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_listing_follows_links_once_and_survives_loops(tmp_path):
    touch(tmp_path, "in/real/a.jpg", "outside/b.jpg", "unrelated/c.jpg")
    folder = tmp_path / "in"
    links = {"alias": "real", "real/loop": "..", "up": "..", "self": "self", "out": "../outside", "gone.jpg": "nowhere"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    assert list_photos(folder) == [folder / "gone.jpg", folder / "out/b.jpg", folder / "real/a.jpg"]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_every_orientation_gives_the_upright_picture(tmp_path, orientation, suffix):
    upright = smooth((403, 301))  # Not a multiple of any JPEG reduction.
    photo = open_photo(save_stored(upright, tmp_path / f"a.{suffix}", orientation))
    assert (photo.size, photo.orientation) == ((403, 301), orientation)
    assert photo.stored_size == ((301, 403) if orientation > 4 else (403, 301))
    for region in [(0, 0, 403, 301), (250.5, 20, 400, 110.25)]:
        expected = upright.resize((32, 32), Image.Resampling.BICUBIC, box=region)
        assert difference(photo.render(np.array([region], dtype=float), 32)[0], expected) < 2.5
    assert difference(photo.upright(1000), upright) < 2.5
    assert photo.upright(100).size == (100, 75)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.sampled_from(ORIENTATIONS), st.integers(0, 9), st.integers(0, 5), st.integers(1, 10), st.integers(1, 6))
def test_boxes_turn_with_the_pixels(orientation, left, top, width, height):
    stored, box = Image.new("L", (19, 11)), (left, top, left + width, top + height)
    stored.paste(255, box)
    turned = stored_to_upright(np.array([box], dtype=float), orientation, stored.size)
    assert tuple(turned[0]) == pillow_turned(stored, orientation).getbbox()


@pytest.mark.parametrize("exif", [exif_of(0).tobytes(), exif_of(9).tobytes(), b"Exif\0\0not exif at all"])
def test_bad_exif_counts_as_upright(tmp_path, exif):
    quartered().save(tmp_path / "a.jpg", exif=exif)
    assert difference(quarter_colours(tmp_path / "a.jpg"), QUARTERS) < 3


@pytest.mark.parametrize(
    ("file_format", "mode"),
    [
        *[(name, "RGB") for name in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")],
        *[("JPEG", "CMYK"), ("TIFF", "CMYK"), ("PNG", "P"), ("PNG", "RGBA")],
    ],
)
def test_formats_are_told_by_content(tmp_path, file_format, mode):
    path = tmp_path / "稻 飞虱🐛.JPG"
    path.write_bytes(encoded(quartered().convert(mode, palette=Image.Palette.ADAPTIVE), file_format))
    assert difference(quarter_colours(str(path)), QUARTERS) < 3


def test_mpo_gives_its_first_picture(tmp_path):
    quartered().save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (20, 20))])
    assert difference(quarter_colours(tmp_path / "a.jpg"), QUARTERS) < 3


@pytest.mark.parametrize(
    ("suffix", "value"),
    [
        *[("jpg", np.uint8(100)), ("png", np.uint16(25700)), ("tif", np.uint16(25700))],
        *[("tif", np.int32(25700)), ("tif", np.float32(100 / 255)), ("tif", np.float32(100))],
    ],
)
def test_grey_of_any_depth_is_scaled(tmp_path, suffix, value):
    Image.fromarray(np.full((8, 8), value)).save(tmp_path / f"a.{suffix}")
    assert np.unique(render_whole(tmp_path / f"a.{suffix}")).tolist() == [100]


@pytest.mark.parametrize(
    ("mode", "colour", "options", "expected"),
    [("RGBA", (0, 0, 0, 0), {}, 255), ("LA", (0, 128), {}, 127), ("P", 0, {"transparency": 0}, 255)],
)
def test_transparency_lies_on_white(tmp_path, mode, colour, options, expected):
    Image.new(mode, (8, 8), colour).save(tmp_path / "a.png", **options)
    assert np.unique(render_whole(tmp_path / "a.png")).tolist() == [expected]


def test_heic_without_its_extra_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    (tmp_path / "a.jpg").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    with pytest.raises(PhotoError, match=r"pestscout\[heic\]"):
        open_photo(tmp_path / "a.jpg")


@pytest.mark.parametrize("orientation", ORIENTATIONS)
def test_heic_with_its_extra(tmp_path, orientation):
    pytest.importorskip("pillow_heif").register_heif_opener()
    stored = pillow_turned(quartered(), {6: 8, 8: 6}.get(orientation, orientation))
    stored.save(tmp_path / "a.heic", exif=exif_of(orientation).tobytes())
    assert difference(quarter_colours(tmp_path / "a.heic"), QUARTERS) < 3


def test_truncated_heic(tmp_path):
    pytest.importorskip("pillow_heif").register_heif_opener()
    (tmp_path / "a.heic").write_bytes(encoded(smooth((96, 64)), "HEIF")[:-20])
    with pytest.raises(PhotoError, match="damaged"):
        render_whole(tmp_path / "a.heic")


def test_a_jpeg_is_decoded_no_finer_and_no_more_often_than_needed(tmp_path, monkeypatch):
    smooth((1600, 1200)).save(tmp_path / "a.jpg")
    widths, decode = [], bitmaps.decode

    def watched(path, max_reduction):
        bitmap = decode(path, max_reduction)
        widths.append(bitmap.image.width)
        return bitmap

    monkeypatch.setattr(bitmaps, "decode", watched)
    photo = open_photo(tmp_path / "a.jpg")
    assert photo.render(np.empty((0, 4)), 100).shape == (0, 100, 100, 3)
    assert widths == []
    for height in (1200, 800, 799, 1200, 200, 30, 10):
        photo.render(np.array([[0, 0, 1600, height]], dtype=float), 100)
    assert widths == [200, 400, 800, 1600]


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (7, 7)])
def test_tiny_photos(tmp_path, size):
    Image.new("L", size, 90).save(tmp_path / "a.jpg")
    assert np.unique(render_whole(tmp_path / "a.jpg", 2)).tolist() == [90]
    assert np.unique(open_photo(tmp_path / "a.jpg").upright(2)).tolist() == [90]


def test_arrays_of_every_accepted_form_agree():
    rgb = np.asarray(quartered())
    opaque = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    deep = rgb.astype(np.uint16) * 257
    for array in (rgb, opaque, deep, deep.astype(">u2"), rgb / 255, np.asfortranarray(rgb)):
        assert quarter_colours(array).tolist() == QUARTERS.tolist()
    for grey in (rgb[..., 0], rgb[..., :1]):
        assert quarter_colours(grey).tolist() == QUARTERS[..., [0, 0, 0]].tolist()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (np.zeros((3, 8, 8), np.uint8), r"height × width.*\(3, 8, 8\)"),
        (np.zeros(8, np.uint8), "height × width"),
        (np.zeros((0, 8)), "no pixels"),
        (np.zeros((8, 8), np.int64), "uint8.*not int64"),
        (np.full((8, 8), 200.0), "from 200 to 200"),
        (np.full((8, 8), np.nan), "nan"),
        (b"bytes", "expected a path"),
    ],
)
def test_other_sources_say_what_is_expected(source, cause):
    with pytest.raises(PhotoError, match=cause):
        open_photo(source)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_a_callers_image_is_turned_but_left_as_it_was(tmp_path, suffix):
    path = save_stored(quartered(), tmp_path / f"a.{suffix}", 6)
    with Image.open(path) as image, Image.open(path) as untouched:
        assert difference(quarter_colours(image), QUARTERS) < 3
        assert (image.size, image.tobytes()) == (untouched.size, untouched.tobytes())


def test_drawing_on_the_upright_picture_leaves_the_source_alone():
    image = quartered()
    open_photo(image).upright(1000).paste(0, (0, 0, 96, 64))
    assert image == quartered()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"<html>", "not a JPEG"), (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a JPEG")],
)
def test_files_that_are_not_photos(tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(PhotoError, match=cause):
        open_photo(tmp_path / "a.jpg")


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(PhotoError, match="does not exist"):
        open_photo(tmp_path / "a.jpg")
    with pytest.raises(PhotoError, match="cannot be read"):
        open_photo(tmp_path)


@pytest.mark.parametrize("kept", [0.01, 0.5, 0.95])
@pytest.mark.parametrize(
    ("file_format", "options"),
    [("JPEG", {"progressive": True}), *[(name, {}) for name in ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF")]],
)
def test_truncated_files_are_errors_even_at_reduced_size(tmp_path, file_format, options, kept):
    content = encoded(smooth((320, 240)), file_format, **options)
    (tmp_path / "a.jpg").write_bytes(content[: int(len(content) * kept)])
    with pytest.raises(PhotoError, match="damaged"):
        render_whole(tmp_path / "a.jpg")


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF"])
def test_a_download_that_ends_in_zeros_is_an_error(tmp_path, file_format):
    if file_format == "HEIF":
        pytest.importorskip("pillow_heif").register_heif_opener()
    content = encoded(smooth((160, 120)), file_format, quality=90)
    (tmp_path / "a.jpg").write_bytes(content + bytes(2000))
    assert difference(render_whole(tmp_path / "a.jpg"), render_whole(smooth((160, 120)))) < 5
    (tmp_path / "a.jpg").write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(PhotoError, match="damaged"):
        render_whole(tmp_path / "a.jpg")


@pytest.mark.parametrize("options", [{}, {"lossless": True, "method": 0, "quality": 0}])
def test_a_webp_whose_plain_background_is_coded_as_zeros_is_whole(tmp_path, options):
    page = Image.new("RGB", (1600, 1200))
    page.paste(smooth((64, 64)))
    page.save(tmp_path / "a.webp", **options)
    assert (tmp_path / "a.webp").read_bytes().endswith(bytes(100))
    assert render_whole(tmp_path / "a.webp")[-1].max() < 3


@pytest.mark.parametrize("side", [16, 240])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_cut_jpeg_with_an_end_marker_is_told_from_one_with_grey_padding(tmp_path, mode, side):
    padded = Image.new("RGB", (320, 240), (128, 128, 128))
    padded.paste(smooth((320, 200)))
    (tmp_path / "a.jpg").write_bytes(content := encoded(padded.convert(mode), "JPEG"))
    assert difference(render_whole(tmp_path / "a.jpg", side)[-1], 128) < 1
    (tmp_path / "a.jpg").write_bytes(content[: len(content) // 2] + b"\xff\xd9")
    with pytest.raises(PhotoError, match="last part is missing"):
        render_whole(tmp_path / "a.jpg", side)


@pytest.mark.filterwarnings("ignore")
@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "BMP"]),
    st.dictionaries(st.integers(0, 199), st.integers(0, 255), min_size=1, max_size=4),
)
def test_changed_bytes_give_pixels_or_a_photo_error(tmp_path_factory, file_format, changes):
    content = bytearray(encoded(smooth((24, 16)), file_format, exif=exif_of(6)))
    for position, byte in changes.items():
        content[position] = byte
    path = tmp_path_factory.getbasetemp() / "changed.jpg"
    path.write_bytes(content)
    try:
        assert render_whole(path).shape == (16, 16, 3)
    except PhotoError:
        return


def png_claiming(path, side):
    content = bytearray(encoded(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    return path


def test_a_large_scan_opens_from_its_header_without_a_warning(tmp_path):
    with warnings.catch_warnings(action="error"):
        assert open_photo(png_claiming(tmp_path / "a.png", 15_000)).size == (15_000, 15_000)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [16_000, 100_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    with pytest.raises(PhotoError, match="250 million"):
        open_photo(png_claiming(tmp_path / "a.png", side))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("suffix", ["jpg", "tif", "gif", "bmp"])
def test_no_file_stays_open(tmp_path, suffix):
    quartered().convert("L").save(tmp_path / f"a.{suffix}")
    photo = open_photo(tmp_path / f"a.{suffix}")
    photo.upright(50)
    assert not [link for link in Path("/proc/self/fd").iterdir() if link.resolve().parent == tmp_path]


def test_threads_get_the_same_pixels(tmp_path):
    paths = [save_stored(smooth((200, 150)), tmp_path / f"{turn}.jpg", turn) for turn in ORIENTATIONS]
    with ThreadPoolExecutor(4) as pool:
        assert np.array_equal(list(pool.map(render_whole, paths)), [render_whole(path) for path in paths])
