import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from pestscout import GuideError, PestscoutError
from pestscout.formats.benchmarks import read_benchmark

LABELS = np.repeat([3, 1, 2, 4], 3)
FEATURES = np.arange(5 * 12.0).reshape(5, 12)
RANKS = "kind,attribute,coast,open country\nrank,natural,1,4\nrank,open,2,2\nbinary,natural,1,0\n"


def cells(texts):
    return np.array([[text] for text in texts], dtype=object)


def column(*numbers):
    return np.array(numbers, dtype=np.uint16)[:, None]


def write_splits(path, **changes):
    variables = {
        "att": np.arange(8.0).reshape(2, 4),
        "allclasses_names": cells("abcd"),
        "trainval_loc": column(1, 2, 4, 5, 7, 8),
        "val_loc": column(4, 5, 6),
        "test_seen_loc": column(3, 6, 9),
        "test_unseen_loc": column(10, 11, 12),
    }
    savemat(path, variables | changes)


def photograph(folder, names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8)).save(folder / name)


@pytest.fixture
def xlsa17(tmp_path):
    """As the published files are: doubles, a column a photo, and the authors' own paths."""
    files = cells(f"/BS/Deep_Fragments/work/images/{label}/{n % 3}.jpg" for n, label in enumerate(LABELS))
    content = {"features": FEATURES, "labels": LABELS[:, None].astype(np.uint8), "image_files": files}
    savemat(tmp_path / "res101.mat", content, do_compression=True)
    write_splits(tmp_path / "att_splits.mat")
    return tmp_path


def read(path, semantics="traits", features=None, photos=None):
    return read_benchmark(path, semantics, features, photos)


def test_an_xlsa17_folder(xlsa17):
    benchmark = read(xlsa17)
    assert (benchmark.source, benchmark.semantics, benchmark.labels.tolist()) == ("res101.mat", "att", [*LABELS - 1])
    np.testing.assert_array_equal(benchmark.samples, FEATURES.T)
    assert (benchmark.species[1].name, list(benchmark.species[1].traits.values())) == ("b", [1, 5])
    assert np.flatnonzero(benchmark.split.unseen_test).tolist() == [9, 10, 11]
    assert np.flatnonzero(benchmark.split.validation).tolist() == [3, 4]  # The sixth is a test photo.


def test_semantics_and_features_are_chosen_by_name(xlsa17):
    write_splits(xlsa17 / "sent_splits.mat", att=np.ones((7, 4)))
    savemat(xlsa17 / "mine.mat", {"features": FEATURES.T[:, :2], "labels": LABELS})
    benchmark = read(xlsa17, "sent", "mine")
    assert (len(benchmark.species[0].traits), benchmark.samples.shape) == (7, (12, 2))
    assert read(xlsa17 / "sent_splits.mat").source == "res101.mat"
    with pytest.raises(PestscoutError, match="choose from: att, sent"):
        read(xlsa17, "word2vec")


def test_photos_are_found_by_name_and_folder(xlsa17):
    names = [f"{label}/{n % 3}.jpg" for n, label in enumerate(LABELS)]
    photograph(xlsa17 / "train", names)
    assert read(xlsa17, photos=xlsa17).samples == [xlsa17 / "train" / name for name in names]
    for path in list(xlsa17.rglob("2.jpg")):
        path.unlink()
    with pytest.raises(GuideError, match=r"no file for the benchmark's photo 2\.jpg"):
        read(xlsa17, photos=xlsa17)


def test_flowers_run_over_the_three_parts_of_setid(xlsa17):
    (xlsa17 / "res101.mat").unlink()
    with pytest.raises(GuideError, match="no features"):
        read(xlsa17)
    order = np.random.default_rng(0).permutation(12)
    photograph(xlsa17 / "jpg", [f"image_{n + 1:05}.jpg" for n in order])
    savemat(xlsa17 / "setid.mat", {"tstid": order[5:] + 1, "trnid": order[:2] + 1, "valid": order[2:5] + 1})
    savemat(xlsa17 / "imagelabels.mat", {"labels": LABELS[np.argsort(order)]})
    benchmark = read(xlsa17, photos=xlsa17 / "jpg")
    assert benchmark.labels.tolist() == [*LABELS - 1]
    assert benchmark.samples[0].name == f"image_{order[0] + 1:05}.jpg"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trainval_loc": column(0, 1)}, "whole numbers from 1 to 12"),
        ({"trainval_loc": column(1, 10)}, "overlap the training"),
        ({"test_seen_loc": column(1)}, "overlap the training"),
        ({"att": np.full((2, 4), np.nan)}, "NaN"),
        ({"att": "text"}, "not a table of numbers"),
        ({"allclasses_names": cells("abc")}, "3 names"),
        ({"allclasses_names": cells("abca")}, "same name"),
    ],
)
def test_wrong_splits_are_named(xlsa17, changes, message):
    write_splits(xlsa17 / "att_splits.mat", **changes)
    with pytest.raises(GuideError, match=f"att_splits.mat: .*{message}"):
        read(xlsa17)


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_cut_file_is_named(xlsa17, kept):
    (xlsa17 / "res101.mat").write_bytes((xlsa17 / "res101.mat").read_bytes()[:kept])
    with pytest.raises(GuideError, match=r"res101\.mat: "):
        read(xlsa17)


def test_a_relative_attributes_file(tmp_path):
    content = {
        "feat": FEATURES.T,
        "class_labels": LABELS[:, None],
        "class_names": cells("abcd").T,
        "attribute_names": cells(["Male", "Young"]).T,
        "relative_ordering": np.array([[1, 2, 3, 5], [2, 2, 1, 1]], np.uint8),
        "binary_predicates": np.array([[0, 1], [0, 1], [1, 0], [1, 0]], np.uint8),
    }
    savemat(tmp_path / "data.mat", content)
    assert read(tmp_path).species[1].traits == {"1 Male": 0.25, "2 Young": 1}
    assert read(tmp_path / "data.mat", "binary").species[1].traits == {"1 Male": 0, "2 Young": 1}
    np.testing.assert_array_equal(read(tmp_path).samples, FEATURES.T)


@pytest.mark.parametrize("table", [RANKS.encode(), RANKS.replace(",", ";").replace("4", "4,0").encode("utf-16")])
def test_a_table_of_ranks_with_photos(tmp_path, table):
    (tmp_path / "orderings.csv").write_bytes(table)
    with pytest.raises(GuideError, match="--photos"):
        read(tmp_path)
    photograph(tmp_path, ["all/coast_a_1.jpg", "all/opencountry_2.jpg", "coast/3.jpg", "other.jpg"])
    benchmark = read(tmp_path)
    assert (benchmark.labels.tolist(), benchmark.species[1].traits) == ([0, 1, 0], {"1 natural": 1, "2 open": 0})


def test_a_wrong_rank_is_named(tmp_path):
    (tmp_path / "orderings.csv").write_text(RANKS.replace("4", "high"))
    with pytest.raises(GuideError, match="row 2, column 'open country'"):
        read(tmp_path)


def test_a_guide_is_no_benchmark(tmp_path):
    assert read(tmp_path) is None


def test_the_real_files(shared_data):
    cub, pubfig = read(shared_data / "cub", "sent"), read(shared_data / "pubfig")
    assert (cub.samples.shape, len(np.unique(cub.labels[cub.split.unseen_test]))) == ((11788, 384), 50)
    assert (pubfig.samples.shape, len(pubfig.species[0].traits)) == ((772, 542), 11)


@pytest.mark.parametrize(("name", "classes", "unseen"), [("AWA1", 50, 10), ("AWA2", 50, 10), ("SUN", 717, 72)])
def test_real_splits_with_made_up_features(shared_data, tmp_path, name, classes, unseen):
    from scipy.io import loadmat

    splits = loadmat(shared_data / "xlsa17" / name / "att_splits.mat")
    (tmp_path / "att_splits.mat").write_bytes((shared_data / "xlsa17" / name / "att_splits.mat").read_bytes())
    labels = np.full(sum(len(splits[key]) for key in ("trainval_loc", "test_seen_loc", "test_unseen_loc")), classes)
    labels[splits["test_unseen_loc"] - 1] = splits["test_unseen_loc"] % unseen + 1
    savemat(tmp_path / "res101.mat", {"features": np.ones((2, len(labels))), "labels": labels[:, None]})
    benchmark = read(tmp_path)
    assert len(benchmark.species) == classes
    assert not (benchmark.split.validation & benchmark.split.seen_test).any()
