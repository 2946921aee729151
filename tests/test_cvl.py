"""CVL from photos and sentences on disk to names, boxes and sentences."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.io import savemat

import pestscout
from pestscout import GuideError, PestscoutError
from pestscout.cli import run
from pestscout.evaluation import preparing
from pestscout.evaluation.ablations import ABLATIONS
from pestscout.formats.sentences import read_sentences, sentence_files
from pestscout.methods.cvl import Cvl

COLOURS = {"red": "#e00", "green": "#0c0", "blue": "#00e", "yellow": "#ee0", "purple": "#a0e", "white": "#fff"}
EACH, BOX = 6, (24, 16, 72, 48)
BRIEF = {"steps": 3, "filters": 16, "hidden": 32}
BRIEF_OPTIONS = ["--set", *(f"{name}={value}" for name, value in BRIEF.items())]


def paint(path, colour, number):
    picture = Image.new("RGB", (96, 64), (90 + 2 * number,) * 3)
    ImageDraw.Draw(picture).rectangle(np.add(BOX, (2, 1, -3, -2)).tolist(), colour)  # Within the patches of BOX.
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


@pytest.fixture(scope="module")
def tiny(save_encoder, tmp_path_factory):
    return save_encoder("vit", tmp_path_factory.mktemp("encoder") / "vit")


@pytest.fixture(scope="module")
def guide(tmp_path_factory):
    """Each sentence tells which photo it is of."""
    folder = tmp_path_factory.mktemp("guide")
    for name, colour in COLOURS.items():
        for number in range(EACH):
            paint(folder / name / f"{name}{number}.png", colour, number)
            (folder / name / f"{name}{number}.sentences.txt").write_text(f"a {name} beetle {number}\n")
    return folder


@pytest.fixture(scope="module")
def trained(guide, tiny):
    return pestscout.train(guide, method="cvl", encoder=tiny, settings=BRIEF)


@pytest.fixture
def cub(guide, tmp_path):
    """The last two colours are unseen, and the last two photos of each are for testing."""
    names = [f"{name}/{name}{number}.png" for name in COLOURS for number in range(EACH)]
    labels, numbers = np.divmod(np.arange(len(names)), EACH)
    savemat(tmp_path / "res101.mat", {"labels": labels + 1, "image_files": np.array(names, dtype=object)})
    places = {"trainval_loc": (labels < 4) & (numbers < 4), "test_seen_loc": (labels < 4) & (numbers >= 4)}
    places = {key: np.flatnonzero(rows) + 1 for key, rows in (places | {"test_unseen_loc": labels >= 4}).items()}
    savemat(tmp_path / "att_splits.mat", {"att": np.eye(6), **places})
    lists = {"images": names, "train_test_split": 1 * (numbers < 4), "bounding_boxes": ["24 16 48 32"] * len(names)}
    for folder in ("meta", "text"):
        (tmp_path / folder).mkdir()
    for title, lines in lists.items():
        (tmp_path / "meta" / f"{title}.txt").write_text("".join(f"{n} {line}\n" for n, line in enumerate(lines, 1)))
    for file in guide.rglob("*.txt"):
        (tmp_path / "text" / file.name.replace(".sentences", "")).write_text(file.read_text())
    return tmp_path


@pytest.fixture
def lessons(monkeypatch):
    """For every fit, the numbers of the photos whose sentences it read: of photographed species, and of others."""
    seen, fit = [], Cvl.fit

    def spy(examples, settings):
        numbers = {True: set(), False: set()}
        for kind, count in zip(examples.species, examples.photo_counts, strict=True):
            numbers[bool(count)] |= {int(sentence[-1]) for sentence in examples.sentences[kind.name]}
        seen.append((numbers[True], numbers[False]))
        return fit(examples, settings)

    monkeypatch.setattr(Cvl, "fit", spy)
    return seen


def test_a_saved_model_names_locates_and_quotes(trained, tmp_path, capsys):
    paint(tmp_path / "new.png", COLOURS["blue"], 9)
    trained.save(tmp_path / "model")
    (finding,) = pestscout.load(tmp_path / "model").identify(tmp_path / "new.png")
    assert [finding] == trained.identify(tmp_path / "new.png")
    assert finding.best_guess == "blue"
    np.testing.assert_allclose((finding.xmin, finding.ymin, finding.xmax, finding.ymax), BOX, atol=10)
    assert [sentence[:6] for sentence in finding.sentences] == ["a blue"] * 3

    assert run(["identify", *map(str, [tmp_path / "new.png", "-m", tmp_path / "model", "--draw", tmp_path])]) == 0
    assert finding.sentences[0] in capsys.readouterr().out
    drawn, plain = (np.asarray(Image.open(tmp_path / name), int) for name in ("new.labelled.jpg", "new.png"))
    assert np.abs(drawn - plain)[finding.ymax - 1, 48].max() > 60 > np.abs(drawn - plain)[-1, 48].max()


def test_add_takes_photos_with_sentences_or_a_description(trained, tmp_path):
    trained.save(tmp_path / "model")
    paint(tmp_path / "black" / "1.png", "#000", 0)
    (tmp_path / "black" / "1.sentences.txt").write_text("黑色甲虫", encoding="gb18030")
    grown = pestscout.add("black", pestscout.load(tmp_path / "model"), photos=tmp_path / "black")
    grown = pestscout.add("rumour", grown, describe="Zzz qqq.")
    assert grown.examples.sentences == {**trained.examples.sentences, "black": ("黑色甲虫",)}
    assert [known.basis for known in grown.species[-2:]] == ["photos", "text"]
    assert grown.identify(tmp_path / "black")[0].best_guess == "black"
    with pytest.raises(PestscoutError, match="neither photos nor traits"):
        pestscout.add("nothing", trained)


@pytest.mark.parametrize("options", [{}, {"protocol": "folds", "folds": 1, "fine_tune": True}])
def test_test_photos_neither_cosegment_nor_lend_sentences(guide, tiny, lessons, monkeypatch, options):
    cosegmented, locating = set(), preparing.locating
    monkeypatch.setattr(preparing, "locating", lambda *given: cosegmented.update(given[1]) or locating(*given))
    settings = BRIEF | ({"tuning.epochs": 1, "balance": False} if options else {})
    result = pestscout.evaluate(guide, method="cvl", encoder=tiny, settings=settings, **options)
    unseen = result.folds[0]["unseen"] if options else []
    assert (result.s or result.accuracy) > 70
    assert all(seen == {0, 1, 2, 3} for seen, _ in lessons)
    expected = {f"{name}{number}" for name in COLOURS if name not in unseen for number in range(4)}
    assert {photo.path.stem for photo in cosegmented} == expected


def test_it_is_compared_with_other_methods_and_without_the_crop(guide, tiny):
    runs = pestscout.compare(guide, ["cvl", "prototypes"], {"crop": [True, False]}, encoder=tiny, settings=BRIEF)
    assert [(each.method, each.settings.get("crop")) for each in runs] == [
        ("cvl", True),
        ("cvl", False),
        ("prototypes", None),
    ]
    assert min(each.accuracy for each in runs) > 70


def test_the_ablations(cub, guide, tiny, lessons, capsys):
    call = [*map(str, ["evaluate", cub, "--photos", guide, "--sentences", cub / "text", "--encoder", tiny])]
    assert run([*call, "--ablations", "--json", *BRIEF_OPTIONS]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert set(ABLATIONS) < set(figures)
    assert min(figures[key] for key in ("plain", "vision", "language", "fused", "localised")) > 70
    assert lessons == [({0, 1, 2, 3}, set())] * 2 + [({0, 1, 2, 3}, set(range(EACH)))] * 2
    assert run([*call, "--ablations", *BRIEF_OPTIONS]) == 0
    assert "85.55" in capsys.readouterr().out
    assert run([*call, "--method", "cvl", "--json", *BRIEF_OPTIONS]) == 0
    assert json.loads(capsys.readouterr().out)["t1"] == figures["zero_shot"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "cvl"], "give --photos and --sentences"),
        (["--ablations"], "give --photos and --sentences"),
        (["--sentences", "meta"], "belongs to --method cvl"),
        (["--method", "cvl", "--sentences", "meta"], "no file in it is named after a photo"),
        (["--ablations", "--sentences", "absent"], "no such folder"),
        (["--ablations", "--sentences", "text", "--shots", "1"], "leave out --shots"),
        (["--ablations", "--method", "psa"], "for --method cvl alone"),
        (["--method", "cvl", "--set", "beta=-1"], "beta=-1 is wrong"),
    ],
)
def test_wrong_calls_are_refused(cub, guide, options, message, monkeypatch, capsys):
    monkeypatch.chdir(cub)
    assert run(["evaluate", ".", "--photos", str(guide), *options]) == 2
    assert message in capsys.readouterr().err


def test_a_damaged_list_of_boxes_is_refused(cub, guide):
    (cub / "meta" / "bounding_boxes.txt").write_text("1 24 16 48\n")
    with pytest.raises(GuideError, match="photo 1 needs a line with 4 numbers"):
        pestscout.evaluate(cub, method="cvl", photos=guide, sentences=cub / "text")


def test_sentence_files_are_found_as_windows_names_them(tmp_path):
    photos = [tmp_path / f"{name}.jpg" for name in "abcd"]
    for name in ("a.Sentences.TXT", "b.jpg.sentences.txt", "c.sentences.txt.txt", "d.txt"):
        (tmp_path / name).write_text(" Red  wings \r\n\r\n红色\r\n", encoding="utf-16")
    files = sentence_files(photos)
    assert list(files) == photos[:3]
    assert read_sentences(files[photos[0]]) == ("Red wings", "红色")


def test_a_pretrained_sentence_encoder(save_encoder, trained, tmp_path):
    import transformers

    folder, settings = save_encoder("bert", tmp_path / "bert"), Cvl.presets["default"]
    settings = replace(settings, text_encoder=str(folder), beta=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        with pytest.raises(pestscout.ModelError, match="cannot load the text_encoder"):
            Cvl.fit(trained.examples, settings)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "beetle", *COLOURS]
    transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)
    for ridge in (0.3, 0):
        method = Cvl.fit(trained.examples, replace(settings, text_ridge=ridge, steps=200, rate=0.1))
        assert np.mean(method.streams(trained.examples.embeddings)[1].argmax(axis=1) == trained.examples.labels) > 0.8
