import io
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pestscout.errors import GuideError
from pestscout.formats.annotations.yolo import ClassNames
from pestscout.formats.guide_folder import read_guide
from pestscout.guide import Fold, Species, Specimen
from pestscout.standard_traits import STANDARD_TRAITS

BOX = (10, 20, 50, 40)
MOTH = (Specimen("moth", BOX),)
YOLO = "0 0.3 0.5 0.4 0.333333\n"


def jpeg(orientation=1):
    """Stored as 100 × 60."""
    exif, content = Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    Image.new("RGB", (100, 60)).save(content, "JPEG", exif=exif)
    return content.getvalue()


PHOTO = jpeg()


def voc(name="moth", box=(11, 21, 50, 40), size=(100, 60), filename="wrong.jpg"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    item = f"<object><name>{name}</name><bndbox>{corners}</bndbox></object>" if name else ""
    sides = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation><filename>{filename}</filename>{sides}{item}</annotation>"


def coco(*photos, first_id=1):
    ids = range(first_id, first_id + 7 * len(photos), 7)
    return json.dumps(
        {
            "images": [{"id": key, "file_name": name} for key, name in zip(ids, photos, strict=True)],
            "categories": [{"id": first_id + 5, "name": "unused"}, {"id": first_id, "name": "moth"}],
            "annotations": [{"image_id": key, "category_id": first_id, "bbox": [10, 20, 40, 20]} for key in ids],
        }
    )


def build(root, *photos, files=None):
    for name, content in (dict.fromkeys(photos, PHOTO) | (files or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def contents(root, **options):
    photos = read_guide(root, **options).photos
    return {photo.path.relative_to(root).as_posix(): (photo.split, photo.specimens) for photo in photos}


def splits(root, **options):
    return {name: split for name, (split, _) in contents(root, **options).items()}


@pytest.mark.parametrize(
    ("photo", "split"),
    [
        ("moth/a.jpg", "train"),
        ("photos/moth/site 1/a.JPG", "train"),
        ("photos/valid/moth/a.jpg", "val"),
        ("Test/photos/moth/a.jpg", "test"),
        ("moth/test/a.jpg", "test"),
        ("测试集/moth/a.jpg", "test"),
        ("unpacked/test/moth/a.jpg", "test"),
    ],
)
def test_species_folders(tmp_path, photo, split):
    assert contents(build(tmp_path, photo)) == {photo: (split, (Specimen("moth"),))}


@pytest.mark.parametrize("top", ["", "photos/", "unpacked/train/"])
def test_stage_folders(tmp_path, top):
    stages = {"Larvae/a.jpg": "larva", "成虫/site 1/a.jpg": "adult", "a.jpg": ""}
    found = contents(build(tmp_path, *(f"{top}moth/{name}" for name in stages)))
    assert found == {f"{top}moth/{name}": ("train", (Specimen("moth", stage=stages[name]),)) for name in stages}


def test_a_stage_folder_holds_for_boxes_and_is_no_stage_if_it_names_a_species(tmp_path):
    root = build(tmp_path / "a", "moth/pupa/a.jpg", files={"moth/pupa/a.xml": voc()})
    assert contents(root)["moth/pupa/a.jpg"][1] == (Specimen("moth", BOX, "pupa"),)
    root = build(tmp_path / "b", "pests/train/grub/a.jpg", "pests/train/moth/a.jpg")
    assert contents(root)["pests/train/grub/a.jpg"][1] == (Specimen("grub"),)


def test_freely_named_splits(tmp_path):
    assert splits(build(tmp_path / "a", "test moth/a.jpg", "fly/a.jpg"))["test moth/a.jpg"] == "train"
    root = build(tmp_path / "b", "train_v2/moth/a.jpg", "final test/moth/a.jpg")
    assert contents(root)["final test/moth/a.jpg"] == ("test", (Specimen("moth"),))


def test_folders_meet_the_table(tmp_path):
    table = "species,chinese_name,aliases\nluna moth,月蛾,moon moth\nbrown citrus aphid\nspecies 1\n二化螟"
    others = ["black citrus aphid", "species 2", "三化螟"]
    folders = ["Luna_Moth", "LunaMoth", "moon moth", "月蛾", *others]
    guide = read_guide(build(tmp_path, *(f"{name}/a.jpg" for name in folders), files={"species.csv": table}))
    assert guide.species[4:] == tuple(map(Species, others))
    assert Counter(photo.specimens[0].species for photo in guide.photos) == {"luna moth": 4} | dict.fromkeys(others, 1)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"species.csv": "species\nluna moth", "luna mtoh/a.jpg": PHOTO}, "did you mean 'luna moth'"),
        ({"species.csv": "species\nmoth", "a.jpg": PHOTO, "a.xml": voc("moths")}, "a.xml.*did you mean 'moth'"),
        ({"species.csv": "species,aliases\na,c\nb,c", "c/a.jpg": PHOTO}, "could be 'a' or 'b'"),
        ({"species.csv": "species\na", "species.xlsx": ""}, "only one"),
        ({"a.jpg": PHOTO, "a.xml": voc()[:-5]}, "not well-formed"),
        ({"a.jpg": PHOTO, "a.xml": voc(box=("nan", 1, 2, 2))}, "<xmin> should be a number"),
        ({"a.jpg": PHOTO, "a.xml": '<!DOCTYPE a [<!ENTITY e "x">]>' + voc("&e;")}, "entities"),
        ({"a.jpg": PHOTO, "a.xml": voc(box=(0.1, 0.3, 0.5, 0.7))}, "a.xml.*in pixels"),
        ({"a.jpg": PHOTO, "a.png": PHOTO, "a.txt": YOLO, "classes.txt": "moth"}, "could describe"),
        ({"a.jpg": PHOTO, "a.txt": YOLO}, "row 1: class 0 has no name"),
        ({"a.jpg": PHOTO, "a.txt": "\n0 30 30 40 20", "classes.txt": "moth"}, "row 2.*not pixels"),
        ({"a.jpg": PHOTO, "a.txt": YOLO * 20_001, "classes.txt": "moth"}, "limit of 20,000 boxes"),
        ({"a.jpg": PHOTO, "a.txt": YOLO, "classes.txt": "moth", "data.yaml": "names: [fly]"}, "differ"),
        ({"a.jpg": PHOTO, "a.json": coco("a.jpg")[:-9]}, "not valid JSON"),
        ({"moth/a.jpg": PHOTO, "folds.csv": "repeat,fold,unseen_species\n0,0,mot"}, "row 2.*did you mean 'moth'"),
        ({"a.jpg": PHOTO}, "no species"),
        ({}, "no species"),
    ],
)
def test_mistakes(tmp_path, files, message):
    with pytest.raises(GuideError, match=message):
        read_guide(build(tmp_path, files=files))


def test_bare_table_and_folds(tmp_path):
    folds = "Repeat;Fold;Unseen species\n0;0;Moth\n0;1;fly\n0;0.0;mite"
    build(tmp_path, "fly/a.jpg", files={"species.csv": "species\nmoth\nmite", "folds.csv": folds})
    assert read_guide(tmp_path).folds == (Fold("0", "0", ("moth", "mite")), Fold("0", "1", ("fly",)))
    bare = read_guide(tmp_path / "species.csv")
    assert (bare.species, bare.photos) == ((Species("moth"), Species("mite")), ())


@pytest.mark.parametrize(
    ("photo", "files"),
    [
        ("JPEGImages/a.jpg", {"Annotations/a.xml": voc(), "ImageSets/Main/test.txt": "a\n"}),
        ("JPEGImages/a.jpg", {"Annotations/7.xml": voc(filename="a.jpg"), "ImageSets/Main/test.txt": "7\n"}),
        ("test/moth/a.jpg", {"test/moth/a.xml": voc()}),
        ("pics/a.jpg", {"boxes/a.xml": voc(), "test.txt": "D:\\old place\\a.jpg 3"}),
        ("images/test/a.jpg", {"labels/test/a.txt": YOLO, "classes.txt": "moth\n"}),
        ("images/a.jpg", {"labels/test/a.txt": YOLO, "labels/classes.txt": "1 moth\n2 fly"}),
        ("test/images/a.jpg", {"test/labels/a.txt": YOLO, "data.yaml": 'path: "C:\\Users\\me"\nnames:\n  0: moth'}),
        ("images/held/a.jpg", {"labels/held/a.txt": YOLO, "data.yaml": "test: ../images/held\nnames: [moth]"}),
        ("test/a.jpg", {"test/a.txt": "0 0.1 0.5 0.3 0.333333 0.5 0.666667", "test/classes.txt": "moth"}),
        ("images/a.jpg", {"annotations/instances_test2017.json": coco("a.jpg", first_id=0)}),
        ("test/a.jpg", {"test/_annotations.coco.json": coco("a.jpg", first_id=40)}),
    ],
)
def test_box_layouts(tmp_path, photo, files):
    root = build(tmp_path, photo, "train/fly/b.jpg", files=files)
    flies = {"train/fly/b.jpg": ("train", (Specimen("fly"),))}
    assert contents(root) == {photo: ("test", MOTH)} | flies
    assert contents(root, with_test=False) == flies
    assert read_guide(root, with_test=False).species == (Species("fly"),)
    annotation = root / next(iter(files))
    annotation.write_bytes(b'"images" <\xff')
    (root / photo).write_bytes(b"")
    assert contents(root, with_test=False) == flies
    (root / photo).unlink()
    assert contents(root, with_test=False) == flies


@pytest.mark.parametrize(
    ("xml", "orientation", "box"),
    [
        (voc(size=(0, 0)), 1, BOX),
        (voc(size=(1000, 600)), 1, BOX),
        (voc("moth\t", ("11.0", "21,0", 50, 40), ("", "")), 1, BOX),
        (voc(box=(50, 40, 11, 21)), 1, BOX),
        (voc(box=(10.5, 21, 50.25, 40)).replace("<object>", "<object/><object>"), 1, (9.5, 20, 50.25, 40)),
        ("<!DOCTYPE annotation>" + voc(), 1, BOX),
        (voc(), 5, (20, 10, 40, 50)),
        (voc(), 7, (20, 50, 40, 90)),
        (voc(box=(0, -5, 130, 70)), 1, (0, 0, 100, 60)),
        (voc(box=(101, 201, 500, 400), size=(1000, 600)), 1, BOX),
        (voc(size=(60, 100)), 6, BOX),
        (voc(), 6, (20, 10, 40, 50)),
        (voc(box=(11, 21, 90, 40), size=(0, 0)), 8, (20, 10, 40, 90)),
    ],
)
def test_voc_boxes_land_on_the_upright_photo(tmp_path, xml, orientation, box):
    root = build(tmp_path, files={"a.jpg": jpeg(orientation), "a.xml": xml})
    assert contents(root) == {"a.jpg": ("train", (Specimen("moth", box),))}


@pytest.mark.parametrize(
    ("orientation", "size", "in_doubt"),
    [(1, (0, 0), False), (6, (60, 100), False), (6, (0, 0), True), (3, (100, 60), True), (2, (100, 60), True)],
)
def test_boxes_that_could_precede_the_rotation_are_reported(tmp_path, caplog, orientation, size, in_doubt):
    root = build(tmp_path, files={"a.jpg": jpeg(orientation), "a.xml": voc(size=size)})
    assert contents(root) == {"a.jpg": ("train", MOTH)}
    assert ("EXIF" in caplog.text and "a.xml" in caplog.text) == in_doubt


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_annotations_as_windows_saves_them(tmp_path, encoding):
    texts = {"a.xml": voc("二化螟\t"), "b.txt": YOLO, "classes.txt": "二化螟\t\n", "c.json": coco("c.jpg")}
    files = {
        name: text.replace("moth", "二化螟").replace("\n", "\r\n").encode(encoding) for name, text in texts.items()
    }
    found = contents(build(tmp_path, "a.jpg", "b.jpg", "c.jpg", files=files))
    assert list(found.values()) == [("train", (Specimen("二化螟", BOX),))] * 3


@pytest.mark.parametrize("name", ["蚜", "粉虱", "二化螟", "稻纵卷叶螟"])
@pytest.mark.parametrize(
    "declaration", ["", '<?xml version="1.0" encoding="GBK"?>', '<?xml version="1.0" encoding="utf-8"?>']
)
def test_voc_in_gbk(tmp_path, name, declaration):
    root = build(tmp_path, "a.jpg", files={"a.xml": (declaration + voc(name)).encode("gbk")})
    assert read_guide(root).species == (Species(name),)


def test_photos_without_boxes(tmp_path, caplog):
    files = {
        "batch/a.xml": voc(),
        "batch/b.xml": voc(""),
        "batch/d.xml": voc(box=(300, 9, 400, 20)),
        "moth/a.xml": voc(),
    }
    files |= {"labels/a.txt": YOLO, "classes.txt": "moth"}
    photos = [f"{folder}/{stem}.jpg" for folder in ("batch", "images", "moth") for stem in "ab"]
    found = contents(build(tmp_path, *photos, "batch/c.jpg", "batch/d.jpg", files=files))
    assert {name: specimens for name, (_, specimens) in found.items()} == {
        "batch/a.jpg": MOTH,
        "batch/b.jpg": (),
        "images/a.jpg": MOTH,
        "images/b.jpg": (),
        "moth/a.jpg": MOTH,
        "moth/b.jpg": (Specimen("moth"),),
    }
    assert "c.jpg" in caplog.text
    assert "d.xml" in caplog.text


def test_equal_names_in_different_folders(tmp_path):
    files = {"set1/a.xml": voc(), "set2/a.xml": voc("fly")}
    found = contents(build(tmp_path / "voc", "set1/a.jpg", "set2/a.jpg", files=files))
    assert [specimens[0].species for _, specimens in found.values()] == ["moth", "fly"]
    files = {f"annotations/instances_{split}.json": coco("a.jpg") for split in ("train", "test")}
    root = build(tmp_path / "coco", "train/a.jpg", "test/a.jpg", files=files)
    assert contents(root) == {"test/a.jpg": ("test", MOTH), "train/a.jpg": ("train", MOTH)}
    root = build(tmp_path / "lists", "moth/a.jpg", "fly/a.jpg", files={"test.txt": "photos/moth/a.jpg"})
    assert splits(root) == {"fly/a.jpg": "train", "moth/a.jpg": "test"}


def test_each_of_many_folders_has_its_own_class_names(tmp_path):
    folders = [tmp_path / f"visit {number}" for number in range(300)]
    build(tmp_path, files={f"{folder.name}/classes.txt": f"moth of {folder.name}" for folder in folders})
    names = ClassNames(folder / "classes.txt" for folder in folders)
    assert [names.near(folder / "a.txt") for folder in folders] == [{0: f"moth of {each.name}"} for each in folders]


def test_a_photo_in_both_coco_files_is_for_testing(tmp_path):
    files = {"train.json": coco("a.jpg", "b.jpg"), "test.json": coco("b.jpg")}
    root = build(tmp_path, "images/a.jpg", "images/b.jpg", files=files)
    assert splits(root) == {"images/a.jpg": "train", "images/b.jpg": "test"}
    assert splits(root, with_test=False) == {"images/a.jpg": "train"}


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.fixed_dictionaries({name: st.sets(st.sampled_from("bcd")) for name in ("trainval", "val", "test")}))
def test_the_strictest_list_wins(tmp_path_factory, lists):
    lists["trainval"].add("a")
    files = {f"ImageSets/Main/{name}.txt": "\r\n".join(stems) for name, stems in lists.items()}
    root = build(tmp_path_factory.mktemp("lists"), *(f"moth/{stem}.jpg" for stem in "abcd"), files=files)
    expected = {
        f"moth/{stem}.jpg": name.replace("trainval", "train")
        for name in ("trainval", "val", "test")
        for stem in lists[name]
    }
    assert splits(root) == expected


@pytest.mark.parametrize(
    ("name", "species", "photos", "specimens", "folds"),
    [
        ("moths", 20, {"train": 2000}, 2000, 20),
        ("butterflies", 46, {"train": 1380}, 1380, 0),
        ("crop-pests", 52, {"train": 1002, "val": 150, "test": 389}, 2150, 0),
        ("whitefly", 1, {"train": 24, "test": 10}, 2220, 0),
    ],
)
def test_benchmark_guides(shared_data, name, species, photos, specimens, folds):
    guide = read_guide(shared_data / name)
    assert (len(guide.species), len(guide.folds)) == (species, folds)
    assert Counter(photo.split for photo in guide.photos) == photos
    assert sum(len(photo.specimens) for photo in guide.photos) == specimens
    assert tuple(guide.species[0].traits) == (() if name == "whitefly" else STANDARD_TRAITS)
