import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pestscout import boxes
from pestscout.cli.evaluation_tables import failure_tables
from pestscout.detectors.detector import Found
from pestscout.detectors.matching import average_precision
from pestscout.encoders import specimens
from pestscout.errors import GuideError
from pestscout.evaluation.detection_runs import UNNAMED, FinderRun, PhotoRun
from pestscout.evaluation.detection_scores import score_detection
from pestscout.evaluation.detection_sheet import worst_cases_sheet
from pestscout.evaluation.model_scoring import score_model
from pestscout.formats.photos import open_photo
from pestscout.guide import Guide, LabelledPhoto, Species, Specimen
from pestscout.identification import Identifier

SPECIES = ("aphid", "二化螟", "stranger")
seeds = st.integers(0, 2**32)


def square(left, side=40, top=0):
    return (left, top, left + side, top + side)


def photo_run(truth, found, path="a.jpg", confidences=None, named=True):
    """`truth`: boxes with classes. `found`: boxes with classes and falling scores."""
    true_xyxy, xyxy = (np.reshape([row[0] for row in rows], (-1, 4)).astype(float) for rows in (truth, found))
    classes, guesses = (np.array([row[1] for row in rows], int) for rows in (truth, found))
    proposed = Found(xyxy, np.array([row[2] for row in found]))
    confidences = np.ones(len(found)) if confidences is None else np.array(confidences)
    return PhotoRun(Path(path), true_xyxy, classes, proposed, guesses, confidences, np.full(len(found), named))


def scored(*photos):
    return score_detection(FinderRun(photos, SPECIES, known=2, threshold=0.5))


def random_photos(seed):
    rng = np.random.default_rng(seed)
    photos = []
    for _ in range(3):
        truth = [(square(*rng.uniform(10, 120, 3)), rng.integers(2)) for _ in range(rng.integers(6))]
        near = [box + rng.normal(0, 2, 4) for box, _ in truth for _ in range(rng.integers(3))]
        near += [square(*rng.uniform(10, 150, 3)) for _ in range(rng.integers(3))]
        scores = np.sort(rng.random(len(near)))[::-1]
        photos.append(photo_run(truth, list(zip(near, rng.integers(2, size=len(near)), scores, strict=True))))
    return photos


def literal_ap(photos, species, least_iou):
    hits = []
    for photo in photos:
        free = list(photo.true_xyxy[photo.true_classes == species])
        found = photo.proposed.rows(photo.guesses == species)
        for box, score in zip(found.xyxy, found.scores, strict=True):
            overlaps = boxes.iou(box[None], np.reshape(free, (-1, 4)))[0]
            hits.append((-score, overlaps.max(initial=0) >= least_iou))
            if hits[-1][1]:
                free.pop(overlaps.argmax())
    right = np.cumsum([hit for _, hit in sorted(hits)])
    recall = right / sum((photo.true_classes == species).sum() for photo in photos)
    precision = right / np.arange(1, len(right) + 1)
    return 100 * np.mean([precision[recall >= level].max(initial=0) for level in np.linspace(0, 1, 101)])


@settings(max_examples=20)
@given(seeds)
def test_map_follows_the_literal_formula(seed):
    photos = random_photos(seed)
    scores, present = scored(*photos), {int(each) for photo in photos for each in photo.true_classes}
    if present:
        table = np.array([[literal_ap(photos, each, iou) for each in present] for iou in np.linspace(0.5, 0.95, 10)])
        assert (scores.map, scores.map50) == pytest.approx((table.mean(), table[0].mean()), abs=0.006)


@given(seeds)
def test_failures_account_for_every_specimen_and_every_reported_box(seed):
    photos = random_photos(seed)
    scores = scored(*photos)
    counts = scores.failures
    paired = counts["right"] + counts["misnamed"] + counts["misplaced"]
    assert paired + counts["missed"] == sum(len(photo.true_xyxy) for photo in photos)
    assert paired + counts["duplicate"] + counts["background"] == sum((p.proposed.scores >= 0.5).sum() for p in photos)
    for table in (scores.failures_by_size, scores.failures_by_species):
        assert {kind: sum(row[kind] for row in table.values()) for kind in counts} == counts


def test_there_is_no_cap_on_boxes():
    xyxy = np.array([square(50 * (n % 40), top=50 * (n // 40)) for n in range(1200)], float)
    classes = np.arange(1200) % 2
    found = Found(xyxy, np.linspace(1, 0.1, 1200), classes)
    assert average_precision([found], [xyxy], [classes]) == average_precision([found], [xyxy]) == (100, 100)


def one_of_each(path="a.jpg"):
    truth = [(square(0), 0), (square(100), 1), (square(200, 100), 0), (square(400, 20), 1)]
    found = [(square(0), 0, 0.9), (square(2), 0, 0.8), (square(100), 0, 0.8), (square(260, 100), 0, 0.7)]
    return photo_run(truth, [*found, (square(500), 1, 0.6), (square(400, 20), 1, 0.1)], path)


def test_each_kind_of_failure_by_hand():
    scores = scored(one_of_each(), photo_run([], [(square(0), 0, 0.9)]), photo_run([], [(square(0), 0, 0.2)]))
    assert scores.failures == dict.fromkeys(scores.failures, 1) | {"background": 2}
    assert scores.failures_by_size["small"]["missed"] == scores.failures_by_size["large"]["misplaced"] == 1
    of_borer = {kind for kind, count in scores.failures_by_species["二化螟"].items() if count}
    assert of_borer == {"misnamed", "missed", "background"}
    assert (scores.found, scores.found_accuracy, scores.count_error, scores.false_alarms) == (50, 50, 50, 50)
    assert [len(case.failures) for case in scores.worst_cases] == [5, 1]
    assert json.loads(json.dumps(scores.as_dict()))["worst_cases"][0]["duplicate"] == 1
    assert next(failure_tables(scores))[1][-1] == ["all", 1, 1, 1, 1, 2, 1]


def test_count_errors_of_two_photos_do_not_cancel():
    assert scored(photo_run([(square(0), 0)], []), photo_run([], [(square(0), 0, 0.9)])).count_error == 200


def test_a_doubtful_name_ranks_a_box_lower():
    truth, found = [(square(0), 0)], [(square(100), 0, 0.9), (square(0), 0, 0.8)]
    assert [scored(photo_run(truth, found, confidences=[first, 1])).map50 for first in (1, 0.5)] == [50, 100]


def test_a_stranger_should_get_no_name_and_an_unnamed_specimen_may_get_any():
    found = [(square(0), 0, 0.9), (square(100), 0, 0.8)]
    for named in (True, False):
        assert scored(photo_run([(square(0), 2)], found[:1], named=named)).failures["misnamed"] == named
    scores = scored(photo_run([(square(0), UNNAMED), (square(100), 0)], found))
    assert (scores.failures["right"], scores.map50, scores.ap50) == (2, 100, 100)


def test_the_sheet_shows_tiny_failures_enlarged_and_survives_a_lost_photo(tmp_path):
    Image.new("RGB", (3000, 2000), "black").save(tmp_path / "虫.jpg")
    tiny = photo_run([(square(2900, 20, top=1900), 1)], [], tmp_path / "虫.jpg")
    pixels = np.asarray(worst_cases_sheet(scored(tiny, one_of_each(tmp_path / "lost.jpg"))))
    rows, columns = np.nonzero((pixels[100:] == (255, 85, 85)).all(axis=-1))
    assert np.ptp(columns[rows == rows.max()]) == 20
    assert worst_cases_sheet(scored(photo_run([], []))).height < 100


@dataclass
class FixedFinder:
    found: Found
    species: tuple[str, ...] = ()
    threshold: float = 0.5

    def prepare(self):
        pass

    def propose(self, photo):
        return self.found

    find = propose


@pytest.fixture
def score_with(model, tmp_path):
    Image.new("RGB", (200, 200), "green").save(tmp_path / "leaf.jpg")

    def score(finder, specimens, files=("leaf.jpg",)):
        guide = Guide(tmp_path, tuple(Species(each.species) for each in specimens))
        photos, bad = [LabelledPhoto(tmp_path / file, specimens) for file in files], []
        return score_model(replace(model, finder=finder), guide, photos, lambda path, _: bad.append(path.name)), bad

    return score


def test_few_faint_proposals_go_through_the_encoder_but_all_are_scored(score_with, monkeypatch):
    embed, embedded = Identifier.embed, []
    monkeypatch.setattr(Identifier, "embed", lambda *args: embedded.extend(args[2].xyxy) or embed(*args))
    xyxy = np.array([square(0)] * 99 + [square(100)], float)
    result, _ = score_with(FixedFinder(Found(xyxy, np.linspace(0.5, 0.1, 100))), (Specimen("aphid", square(100)),))
    assert (len(embedded), result.ap50) == (4, 1)


def test_a_detector_with_a_class_for_every_species_is_scored_on_its_own_names(score_with, model):
    names = [kind.name for kind in model.namer.species]
    classes = "unknown", *(name.upper() for name in reversed(names))

    def score(own_class, shown):
        finder = FixedFinder(Found(np.array([square(0)], float), np.array([0.9]), np.array([own_class])), classes)
        return score_with(finder, (Specimen(shown, square(0)),))[0].detection

    assert [score(own, shown).map for own in (1, 2) for shown in (names[-1], names[-2])] == [100, 0, 0, 100]
    assert [score(own, "stranger").failures["misnamed"] for own in (0, 1)] == [0, 1]


def test_a_detector_that_lacks_a_species_is_scored_on_what_identify_answers(model, drawn):
    shown, other, third = model.namer.species[1:4]
    path = min((drawn / "new").rglob(f"{shown.name}/*.jpg"))
    xyxy = boxes.whole(open_photo(path).size)
    photos = [LabelledPhoto(path, (Specimen(shown.name, tuple(xyxy[0])),))]
    for classes, guess in (((other.name, third.name), shown), ((other.name, shown.name), other)):
        own = replace(model, finder=FixedFinder(Found(xyxy, np.array([0.9]), np.array([0])), classes))
        assert own.identify(path)[0].best_guess == guess.name
        scores = score_model(own, Guide(drawn, (shown,)), photos, print).detection
        assert scores.map == scores.found_accuracy == 100 * (guess == shown)


def test_crops_are_cut_a_few_at_a_time(model, monkeypatch):
    crop, counts = specimens.crop_specimens, []
    monkeypatch.setattr(specimens, "SQUARES_AT_ONCE", 2)
    monkeypatch.setattr(specimens, "crop_specimens", lambda *args: counts.append(len(args[1])) or crop(*args))
    finder = FixedFinder(Found(np.array([square(0), square(9), square(18)], float), np.array([0.9, 0.8, 0.7])))
    findings = replace(model, finder=finder).identify(Image.new("RGB", (60, 60)))
    assert (counts, [finding.xmin for finding in findings]) == ([2, 1], [0, 9, 18])


def test_pest_free_photos_alone_are_scored_without_the_unreadable(score_with):
    finder = FixedFinder(Found(np.array([square(0)], float), np.array([0.9])))
    result, bad = score_with(finder, (), ["leaf.jpg", "lost.jpg"])
    assert (result.specimens, result.detection.false_alarms, result.ap50, bad) == (0, 100, None, ["lost.jpg"])
    with pytest.raises(GuideError, match="no labelled photo"):
        score_with(finder, (), ["lost.jpg"])
