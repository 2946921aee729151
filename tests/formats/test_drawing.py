import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from pestscout.formats import drawing
from pestscout.formats.drawing import DrawingFolder, draw_findings, species_colour
from pestscout.formats.photos import list_photos, open_photo
from pestscout.results import Finding

GREY = (90, 90, 90)


def found(species, box=(100, 80, 200, 160)):
    return Finding("a.jpg", "named" if species else "unknown", species, "aphid", 0.87, "photos", *box)


def drawn(findings, size=(320, 240)):
    return draw_findings(open_photo(Image.new("RGB", size, GREY)), findings)


def text_pixels(picture):
    return int((np.asarray(picture).max(axis=-1) < 60).sum())


def save(folder, source):
    path = folder.claim(source)
    drawing.save_drawing(path, open_photo(source), [found("aphid")])
    return path


def save_photo(path):
    path.parent.mkdir(exist_ok=True)
    Image.new("RGB", (320, 240), GREY).save(path)
    return path


@pytest.mark.parametrize(("species", "colour"), [("aphid", species_colour("aphid")), (None, (255, 255, 255))])
def test_a_specimen_gets_a_box_with_a_label_above(species, colour):
    picture = drawn([found(species)])
    assert [picture.getpixel(point) for point in [(100, 120), (200, 120), (150, 160), (101, 70)]] == [colour] * 4
    assert picture.getpixel((150, 120)) == GREY
    assert text_pixels(picture.crop((100, 60, 200, 80))) == text_pixels(picture) > 20


def test_species_differ_in_colour():
    assert len({species_colour(name) for name in ("aphid", "armyworm", "稻飞虱", None)}) == 4


def test_a_photo_without_specimens_is_left_plain():
    assert drawn([Finding("a.jpg", "none")]).getcolors() == [(320 * 240, GREY)]


def test_a_finding_without_a_box_frames_the_photo():
    assert drawn([Finding("a.jpg", "unknown")]).getpixel((319, 239)) == (255, 255, 255)


def test_a_large_photo_is_shrunk_with_its_boxes():
    picture = drawn([found("aphid", (4000, 100, 6000, 380))], size=(8000, 400))
    assert picture.size == (4000, 200)
    assert picture.getpixel((2996, 150)) == species_colour("aphid")
    assert text_pixels(picture) > 50 * text_pixels(drawn([found("aphid")]))


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(0, 310), st.integers(0, 230))
def test_a_label_is_whole_wherever_its_box_lies(left, top):
    expected = text_pixels(drawn([found("aphid", (100, 100, 110, 110))]))
    assert text_pixels(drawn([found("aphid", (left, top, left + 10, top + 10))])) == expected


def test_a_missing_chinese_font_is_reported_once(monkeypatch, caplog):
    monkeypatch.setattr(drawing, "_CJK_FONTS", ("absent.ttf",))
    drawing.cjk_font_path.cache_clear()
    drawn([found("aphid")])
    assert not caplog.messages
    drawn([found("稻飞虱"), found("粘虫")])
    drawing.cjk_font_path.cache_clear()
    assert len(caplog.messages) == 1
    assert "Chinese font" in caplog.text


def test_chinese_characters_are_drawn_as_themselves(monkeypatch):
    if drawing.cjk_font_path() is None:
        pytest.skip("no Chinese font is installed")
    monkeypatch.setattr(drawing, "species_colour", lambda _: (255, 255, 255))
    assert drawn([found("虫")]) != drawn([found("螟")])  # Missing characters would all be the same empty box.


def test_chinese_characters_are_plotted_as_themselves():
    if drawing.cjk_font_path() is None:
        pytest.skip("no Chinese font is installed")
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import TextPath

    from pestscout.evaluation.report.plots import styled_for

    with styled_for("虫螟"):
        first, second = (TextPath((0, 0), name, prop=FontProperties()).vertices for name in "虫螟")
    assert len(first) < len(second)  # Of more strokes.


def test_equal_names_get_different_files(tmp_path):
    folder = DrawingFolder(tmp_path / "out")
    sources = [save_photo(tmp_path / name) for name in ("east/a.jpg", "west/A.jpg", "west/a.png")]
    names = [save(folder, source).name for source in [*sources, np.zeros((240, 320))]]
    assert names == ["a.labelled.jpg", "west_A.labelled.jpg", "west_a_2.labelled.jpg", "photo.labelled.jpg"]
    assert sorted(path.name for path in folder.folder.iterdir()) == sorted(names)


def test_drawing_into_the_input_folder_twice_replaces_only_the_drawing(tmp_path):
    source, lookalike = save_photo(tmp_path / "in/a.jpg"), save_photo(tmp_path / "in/a.labelled.jpg")
    original = source.read_bytes()
    for _ in range(2):
        assert save(DrawingFolder(source.parent), source).name == "in_a.labelled.jpg"
    assert source.read_bytes() == lookalike.read_bytes() == original
    assert list_photos(source.parent) == [source]


def test_the_drawing_is_stored_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (320, 240)).save(tmp_path / "a.jpg", exif=exif)
    photo = open_photo(save(DrawingFolder(tmp_path), str(tmp_path / "a.jpg")))
    assert (photo.size, photo.orientation) == ((240, 320), 1)
