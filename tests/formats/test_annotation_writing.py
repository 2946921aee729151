import json
import os
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pestscout.errors import GuideError, PestscoutError
from pestscout.formats.annotations.writing import (
    ANNOTATION_FORMATS,
    AnnotationWriter,
    check_annotations_folder,
    write_annotations,
)
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.photos import open_photo
from pestscout.results import Finding

NAMES = ["aphid", "二化螟", "<a> & 'b'", "007", "1 spot", None]
PATHS = ["a.jpg", "east/a.jpg", "west/a.jpg", "images/a.jpg", "田 1/虫 & 叶.v2.JPG", "east/b.png", "test.jpg"]
every_format = pytest.mark.parametrize("format", ANNOTATION_FORMATS)


def save_photo(path, orientation=1):
    """Stored as 90 × 60, and unlike any other path's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (90, 60)).save(path, "JPEG", exif=exif, comment=os.fsencode(path))
    return path


def found(photo, species="aphid", box=(10, 20, 50, 40)):
    status = "named" if species else "unknown"
    return Finding(str(photo), status, species, species or "mite", 0.9, "photos", *box, 0.8)


def contents(folder):
    """Each photo's labels and boxes, by its bytes."""
    return {
        photo.path.read_bytes(): ([each.species for each in photo.specimens], photo.xyxy.round(2).tolist())
        for photo in read_guide(folder).photos
    }


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@every_format
@settings(max_examples=10)
@given(seed=st.integers(0, 2**32), beside=st.booleans())
def test_what_is_written_is_read_back(tmp_path_factory, format, seed, beside):
    root, rng = tmp_path_factory.mktemp("loop"), np.random.default_rng(seed)
    findings, expected = [], {}
    for name in rng.choice(PATHS, 4, replace=False):
        path = save_photo(root / "field" / name, int(rng.integers(1, 9)))
        own = []
        for _ in range(rng.integers(4)):
            xs, ys = (sorted(rng.choice(side + 1, 2, replace=False).tolist()) for side in open_photo(path).size)
            own.append(found(path, NAMES[rng.integers(len(NAMES))], (xs[0], ys[0], xs[1], ys[1])))
        findings += own or [Finding(str(path), "none")]
        own.sort(key=lambda row: row.species is None)
        corners = [[row.xmin, row.ymin, row.xmax, row.ymax] for row in own]
        expected[path.read_bytes()] = [row.species for row in own if row.species], corners
    originals, folder = files_in(root), root / ("field" if beside else "out")
    assert write_annotations(folder, findings, format) == 4
    assert contents(folder) == contents(root) == expected
    assert {kind.name for kind in read_guide(root).species} == {row.species for row in findings} - {None}
    assert originals.items() <= files_in(root).items()


def test_the_files_follow_each_formats_conventions(tmp_path):
    photo = save_photo(tmp_path / "a.jpg", orientation=6)
    for format in ANNOTATION_FORMATS:
        write_annotations(tmp_path / format, [found(photo, box=(0, 9, 30, 45))], format, species=["螟", "aphid"])
    voc = ElementTree.parse(tmp_path / "voc/a.xml")
    assert [element.text for element in (*voc.find("size"), *voc.find("object/bndbox"))] == [
        *("60", "90", "3"),
        *("1", "10", "30", "45"),
    ]
    assert (tmp_path / "yolo/classes.txt").read_bytes() == "螟\naphid\nunknown\n".encode()
    assert np.loadtxt(tmp_path / "yolo/a.txt").tolist() == [1, 0.25, 0.3, 0.5, 0.4]
    assert np.loadtxt(tmp_path / "yolo-polygons/a.txt").tolist() == [1, 0, 0.1, 0.5, 0.1, 0.5, 0.5, 0, 0.5]
    (item,) = json.loads((tmp_path / "coco/annotations.json").read_text("ascii"))["annotations"]
    assert (item["bbox"], item["area"], item["category_id"], item["image_id"]) == ([0, 9, 30, 36], 1080, 2, 1)


@every_format
@pytest.mark.parametrize("earlier", ["voc", "yolo", "coco"])
@pytest.mark.parametrize("folder", ["field", "out"])
def test_a_later_run_adds_photos_and_neither_replaces_nor_outranks(tmp_path, caplog, folder, earlier, format):
    old, new = (save_photo(tmp_path / "field" / site / "a.jpg") for site in ("east", "west"))
    write_annotations(tmp_path / folder, [found(old, "corrected")], earlier)
    before = {path: content for path, content in files_in(tmp_path).items() if path.name != "classes.txt"}
    assert write_annotations(tmp_path / folder, [found(new, "mite"), found(old, "mite")], format) == 1
    assert "have an annotation already (1," in caplog.text
    assert before.items() <= files_in(tmp_path).items()
    labels = {content: names for content, (names, _) in contents(tmp_path / folder).items()}
    assert labels == {old.read_bytes(): ["corrected"], new.read_bytes(): ["mite"]}


@pytest.mark.parametrize("folder", [".", "Annotations"])
def test_annotations_that_lie_apart_from_their_photos_are_kept(tmp_path, folder):
    photo = save_photo(tmp_path / "JPEGImages/a.jpg")
    (tmp_path / "Annotations").mkdir()
    (tmp_path / "Annotations/a.xml").write_text("<annotation/>")
    before = files_in(tmp_path)
    assert write_annotations(tmp_path / folder, [found(photo)]) == 0
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(("photos", "labels"), [("JPEGImages", "Annotations"), ("images/train", "labels/train")])
def test_a_data_sets_photo_folder_is_refused_since_its_annotations_would_be_outranked(tmp_path, photos, labels):
    photo = save_photo(tmp_path / photos / "a.jpg")
    check_annotations_folder(photo.parent, "voc")
    (tmp_path / labels).mkdir(parents=True)
    (tmp_path / labels / "a.xml").write_text("<annotation/>")
    with pytest.raises(PestscoutError, match="outrank"):
        write_annotations(photo.parent, [found(photo)])
    assert list(photo.parent.iterdir()) == [photo]


def test_yolo_classes_keep_their_numbers_and_are_the_same_in_every_folder(tmp_path, caplog):
    photos = [save_photo(tmp_path / site / "a.jpg") for site in ("east", "west")]
    (tmp_path / "classes.txt").write_bytes("二化螟\r\nLeaf_Miner\r\n".encode("gbk"))
    write_annotations(tmp_path, [found(photos[0], "leaf miner"), found(photos[1], "mite")], "yolo")
    lists = [file.read_text("utf-8").split() for file in tmp_path.rglob("classes.txt")]
    assert lists == [["二化螟", "Leaf_Miner", "unknown", "mite"]] * 3
    assert "classes.txt gains" in caplog.text
    (tmp_path / "east/classes.txt").write_text("dog\ncat")
    with pytest.raises(GuideError, match="differ"):
        AnnotationWriter(tmp_path, "yolo")


@every_format
def test_awkward_names_are_changed_in_copies(tmp_path, format):
    names = ["a.jpg", "a.png", "classes.jpg", "species.jpg", "~a.jpg", ".b.jpg", "scan", "c.labelled.jpg"]
    names += ["\udcb5\x01.jpg"] * (sys.platform == "linux")
    photos = [save_photo(tmp_path / "field" / name) for name in names]
    write_annotations(tmp_path / "out", map(found, photos), format)
    assert contents(tmp_path / "out") == {photo.read_bytes(): (["aphid"], [[10, 20, 50, 40]]) for photo in photos}


def test_photos_that_cannot_be_annotated_do_not_become_background(tmp_path, caplog):
    good, bad, *clashing = (save_photo(tmp_path / name) for name in ("b.jpg", "c.jpg", "a.jpg", "a.png", "classes.jpg"))
    rows = [found(good), Finding(str(bad), "error"), found("<photo 1>"), *map(found, clashing)]
    assert write_annotations(tmp_path, rows, "yolo") == 1
    assert list(contents(tmp_path)) == [good.read_bytes()]
    assert "another file (3," in caplog.text
    assert "readable file (1," in caplog.text


def test_an_interrupted_coco_run_keeps_the_photos_so_far(tmp_path):
    def run():
        with AnnotationWriter(tmp_path, "coco") as writer:
            writer.add([found(save_photo(tmp_path / "a.jpg"))])
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run()
    assert len(contents(tmp_path)) == 1


def test_unknown_is_a_species_only_where_the_table_says_so(tmp_path):
    write_annotations(tmp_path, [found(save_photo(tmp_path / "a.jpg"), None)])
    assert list(contents(tmp_path).values()) == [([], [[10, 20, 50, 40]])]
    (tmp_path / "species.csv").write_text("species\nUnknown")
    assert list(contents(tmp_path).values()) == [(["Unknown"], [[10, 20, 50, 40]])]


def test_mistakes_are_refused_up_front(tmp_path):
    photo = save_photo(tmp_path / "a.jpg")
    check_annotations_folder(tmp_path, "voc", [tmp_path])
    check_annotations_folder(tmp_path / "new/out", "voc", [photo])
    for arguments, message in [
        ((tmp_path, "xml"), "choose from: voc"),
        ((photo / "out", "voc"), "is a file"),
        ((tmp_path / "out", "voc", [tmp_path]), "count twice"),
    ]:
        with pytest.raises(PestscoutError, match=message):
            check_annotations_folder(*arguments)
    assert list(tmp_path.iterdir()) == [photo]
