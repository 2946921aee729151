"""Training, resuming, saving and using the paper's detectors, at the smallest sizes that still learn."""

import logging
from collections import OrderedDict
from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torch import nn

import pestscout
from pestscout import boxes
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.detectors import DETECTORS, DetectorChoice
from pestscout.detectors.detector import Found
from pestscout.detectors.published import resuming, training
from pestscout.detectors.published.canvas import plain_canvas
from pestscout.detectors.published.course import Course
from pestscout.detectors.published.layout import Layout
from pestscout.detectors.published.network import DetectionNetwork
from pestscout.detectors.published.settings import PublishedSettings
from pestscout.detectors.published.starting_weights import choose_start
from pestscout.errors import ModelError, PestscoutError
from pestscout.formats.annotations.unnamed import PartlyNamedPhoto
from pestscout.formats.photos import open_photo
from pestscout.guide import LabelledPhoto, Specimen

FAMILIES = ("faster-rcnn", "retinanet", "tood")
TINY = {"backbone": "resnet18", "weights": "random", "side": 96, "width": 64, "regions": 8}
TINY |= {"batch": 2, "steps": 4, "warm_up_steps": 2, "validate_every": 2}


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Several spin against each other on networks this small, above all on a busy machine."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def small_backbone(monkeypatch):
    """A ResNet's stages and strides, with a convolution for each."""

    def stage(inputs, outputs, stride):
        return nn.Sequential(nn.Conv2d(inputs, outputs, stride + 1, stride, 1), nn.BatchNorm2d(outputs), nn.ReLU())

    def build(*_, **__):
        later = {f"layer{number}": stage(4 << number - 1, 4 << number, 2) for number in (2, 3, 4)}
        body = nn.Sequential(OrderedDict(layer1=stage(3, 8, 4), **later))
        body.inplanes = 64
        return body

    monkeypatch.setattr(torchvision.models, "get_model", build)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """A red and a blue patch, each in a photo that both trains and validates."""
    folder, made = tmp_path_factory.mktemp("patches"), []
    for colour, box in (("red", (20, 15, 110, 95)), ("blue", (90, 40, 190, 130))):
        image = Image.new("RGB", (200, 150), "darkgreen")
        image.paste(colour, box)
        image.save(folder / f"{colour}.png")
        made += [LabelledPhoto(folder / f"{colour}.png", (Specimen(colour, box),), split) for split in ("train", "val")]
    return made


def train(name, photos, plots=None, **changes):
    return DetectorChoice.of(name, changes=TINY | changes).train(photos, None, None, plots)


def same_weights(first, second):
    return all(np.array_equal(values, second.weights[name]) for name, values in first.weights.items())


@pytest.mark.parametrize(
    ("name", "steps", "rate"), [("faster-rcnn", 50, 1e-3), ("retinanet", 35, 1e-3), ("tood", 60, 2e-3)]
)
def test_each_learns_to_find_and_name(name, steps, rate, photos, small_backbone):
    changes = {"steps": steps, "validate_every": steps, "rate": rate, "regions": 16, "nms_threshold": 0.1}
    trained = train(name, photos, augment=False, **changes)
    detector = DETECTORS[name].unpack(*trained.pack())
    for labelled in photos[::2]:
        found = detector.find(open_photo(labelled.path))
        assert [detector.species[own] for own in found.classes] == [labelled.specimens[0].species]
        assert boxes.iou(found.xyxy, labelled.xyxy) > 0.5


def test_pretrained_stages_are_frozen_and_the_run_says_where_it_started(photos, caplog):
    caplog.set_level(logging.INFO, "pestscout")
    trained = train("retinanet", photos, weights="imagenet", frozen_stages=3, steps=1, warm_up_steps=0, rate=0.1)
    assert "starting from the ImageNet weights of timm/resnet18" in caplog.text
    start = choose_start("retinanet", "resnet18", PublishedSettings(weights="imagenet")).tensors
    body = {name: values for name, values in trained.weights.items() if name in start}
    changed = {name for name, values in body.items() if not np.allclose(values, start[name], rtol=1e-3, atol=1e-6)}
    assert changed == {name for name, values in body.items() if ".layer4." in name and values.ndim == 4}


def test_a_killed_training_resumes_to_the_same_weights(photos, small_backbone, cache, monkeypatch, caplog, tmp_path):
    def kill(label, done, total):
        if label.startswith("Training") and done == 3:
            raise KeyboardInterrupt

    caplog.set_level(logging.INFO, "pestscout")
    uninterrupted = train("faster-rcnn", photos, tmp_path / "whole")
    with monkeypatch.context() as patch:
        patch.setattr(resuming, "_LEAST_SECONDS", 0)
        patch.setattr(resuming, "_MOST_SECONDS", 0)
        with pestscout.on_progress(kill), pytest.raises(KeyboardInterrupt):
            train("faster-rcnn", photos)
    moved = [replace(photos[0], specimens=(Specimen("red", (21, 15, 110, 95)),)), *photos[1:]]
    assert not same_weights(train("faster-rcnn", moved), uninterrupted)
    assert "Resuming" not in caplog.text
    assert same_weights(train("faster-rcnn", photos, tmp_path / "resumed"), uninterrupted)
    assert "Resuming after step 3 of 4" in caplog.text
    assert not list((cache / "training").iterdir())
    whole, resumed = (tmp_path / run / "faster-rcnn-resnet18-training.csv" for run in ("whole", "resumed"))
    assert whole.read_text() == resumed.read_text()
    with Image.open(whole.with_suffix(".png")) as plot:
        assert plot.format == "PNG"


def test_a_damaged_state_is_passed_over(cache):
    (cache / "training" / "job").mkdir(parents=True)
    (cache / "training" / "job" / "state.pt").write_bytes(b"cut off")
    assert resuming.SavedState("job").read() is None
    resuming.SavedState("job").remove()


def test_the_best_checkpoint_is_kept(photos, small_backbone, monkeypatch):
    precisions = iter([(9.0, 20.0), (5.0, 30.0), (0.0, 0.0)])
    monkeypatch.setattr(training, "average_precision", lambda *_: next(precisions))
    changes = {"decay_after": 9, "optimiser": "sgd"}
    assert same_weights(train("retinanet", photos, **changes), train("retinanet", photos, **changes, steps=2))


@pytest.mark.parametrize("name", FAMILIES)
def test_divergence_is_an_error(name, photos, small_backbone):
    with pytest.raises(PestscoutError, match=r"diverged.*detector\.rate"):
        train(name, photos, rate=1e9)


def test_a_wrong_plot_folder_is_refused(photos):
    with pytest.raises(PestscoutError, match="plots cannot be written"):
        train("tood", photos, photos[0].path)


def test_a_course_takes_odd_photos_and_never_a_test_photo(photos, tmp_path, caplog):
    red, blue = photos[0], photos[2]
    respelt = replace(red, specimens=(replace(red.specimens[0], species="RED"),))
    unnamed = PartlyNamedPhoto(red.path, (), "train", ((1, 1, 9, 9),))
    unreadable = LabelledPhoto(tmp_path / "lost.jpg", (Specimen("lost", (1, 1, 9, 9)),))
    course = Course([respelt, unnamed, unreadable, *photos], PublishedSettings(side=96))
    assert course.species == ("blue", "red", "unknown")
    assert [course.classes(photo).tolist() for photo in (respelt, unnamed)] == [[1], [2]]
    assert (course.validation, caplog.text) == (photos[1::2], "")
    course = Course([red, replace(blue, split="test")], PublishedSettings(side=96))
    assert (course.species, course.validation) == (("red",), [red])
    assert "flattered" in caplog.text
    with pytest.raises(PestscoutError, match="no photo with a box can be read"):
        Course([unreadable], PublishedSettings(side=96))


@pytest.mark.parametrize("name", FAMILIES)
def test_there_is_no_cap_on_boxes(name, small_backbone):
    network = DetectionNetwork(Layout(name, "resnet18", 128, 64, 1), nms_threshold=0.9)
    for layer, values in network.module.state_dict().items():
        if layer.endswith(("cls_logits.bias", "cls_score.bias", "probability_map.2.bias")):
            values[-1] = 9
    (found,) = network.detect([plain_canvas(open_photo(Image.new("RGB", (128, 128))), 128)])
    assert len(found.above(0.5).scores) > 300
    assert (np.diff(found.scores) <= 0).all()


def test_a_model_that_only_finds_is_trained_saved_and_used(tmp_path, small_backbone):
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:2], 2, boxes=True)
    changes = TINY | {"names": False, "steps": 1, "score_threshold": 0, "nms_threshold": 0}
    settings = {f"detector.{name}": value for name, value in changes.items()}
    model = pestscout.train(tmp_path / "guide", detector="faster-rcnn", settings=settings, from_scratch=True)
    model.save(tmp_path / "model.pestscout")
    loaded, photo = pestscout.load(tmp_path / "model.pestscout"), Image.new("RGB", (90, 60), "brown")
    assert loaded.finder.species == ()
    assert loaded.finder.find(open_photo(photo)).classes is None
    assert loaded.identify(photo) == model.identify(photo)
    assert loaded.identify(photo)[0].best_guess

    description, arrays = loaded.finder.pack()
    with pytest.raises(ValueError, match="layout"):
        DETECTORS["tood"].unpack(description | {"layout": description["layout"] | {"backbone": "vgg11"}}, arrays)
    with pytest.raises(ModelError, match="damaged"):
        DETECTORS["tood"].unpack(description, dict(list(arrays.items())[1:])).prepare()


class AlwaysTheFirst:
    """A detector that takes each photo for a specimen of its first class."""

    def __init__(self, *species):
        self.species = species

    def prepare(self):
        pass

    def find(self, photo):
        return Found(boxes.whole(photo.size), np.array([0.9]), np.array([0]))


def test_a_detectors_class_settles_only_the_choice_among_its_own_species(model, drawn):
    shown, other, third = (kind.name for kind in DRAWN_SPECIES[1:4])
    photo = min((drawn / "new").rglob(f"{shown}/*.jpg"))

    def identify(*classes, **options):
        (finding,) = replace(model, finder=AlwaysTheFirst(*classes)).identify(photo, **options)
        return finding

    agreed = identify(shown, other)
    assert (agreed.species, agreed.box_score) == (shown, 0.9)
    overruled = identify(other.upper(), shown)
    assert (overruled.best_guess, overruled.status) == (other, "unknown")
    assert overruled.confidence <= 1 - agreed.confidence + 1e-4
    # As after `add`, the detector has no class for the species shown.
    assert identify(other, third) == agreed
    assert identify("unknown", shown) == agreed
    assert identify(other, shown, only=[shown, third]).species == shown
