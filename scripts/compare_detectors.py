"""Train and score detectors on "six pests": python scripts/compare_detectors.py ../shared/data WORK_FOLDER [RUN...]

A run is a detector's name, then any of `preset=NAME` and its own settings: tood,backbone=resnet18,weights=random
"""

import argparse
import csv
import logging
import shutil
import time
from pathlib import Path

import numpy as np

import pestscout
from pestscout.defaults import Preset
from pestscout.detectors import DETECTORS, DetectorChoice
from pestscout.detectors.detector import Detector
from pestscout.detectors.matching import average_precision
from pestscout.errors import look_up
from pestscout.evaluation.model_scoring import score_model
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.photos import open_photo
from pestscout.guide import LabelledPhoto
from pestscout.training.embedding import warn_of_bad_photo

SIX_PESTS = (
    "plant bugs",
    "asian swallowtail",
    "green leafhopper",
    "thrips",
    "tiger longhorn borer",
    "indian cabbage white",
)
_PRESETS: dict[str, Preset] = {"default": "default", "paper": "paper"}


def write_six_pests(source: Path, target: Path) -> None:
    """The photos of `crop-pests` that show these species and no other, each in the split that it has there."""
    photos = [photo for photo in read_guide(source).photos if {s.species for s in photo.specimens} <= set(SIX_PESTS)]
    for folder in ("JPEGImages", "Annotations", "ImageSets/Main"):
        (target / folder).mkdir(parents=True, exist_ok=True)
    for photo in photos:
        shutil.copyfile(photo.path, target / "JPEGImages" / photo.path.name)
        annotation = f"Annotations/{photo.path.stem}.xml"
        shutil.copyfile(source / annotation, target / annotation)
    for split in ("train", "val", "test"):
        names = [photo.path.stem for photo in photos if photo.split == split]
        (target / "ImageSets" / "Main" / f"{split}.txt").write_text("\n".join(names) + "\n")
    with (source / "species.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with (target / "species.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *(row for row in rows if row[0] in SIX_PESTS)])


def score_own_names(detector: Detector, photos: list[LabelledPhoto]) -> tuple[float, float]:
    found = [detector.propose(open_photo(photo.path)) for photo in photos]
    classes = [np.array([detector.species.index(each.species) for each in photo.specimens]) for photo in photos]
    return average_precision(found, [photo.xyxy for photo in photos], classes)


def measure(run: str, folder: Path, split: str, plots: Path) -> tuple[float | None, float | None, float]:
    """Named mAP and AP50, and the seconds that it took to train all that finds and names."""
    name, *pairs = run.split(",")
    changes = dict(pair.split("=", 1) for pair in pairs)
    preset = look_up("preset", changes.pop("preset", "default"), _PRESETS)
    choice, guide = DetectorChoice.of(name, preset, changes), read_guide(folder)
    scored = [photo for photo in guide.photos if photo.split == split]
    began = time.perf_counter()
    if getattr(choice.settings, "names", False):
        taught = [photo for photo in guide.photos if photo.split != "test"]
        detector = choice.train(taught, pestscout.load().encoder, None, plots)
        seconds = time.perf_counter() - began
        assert detector
        return *score_own_names(detector, scored), seconds
    settings = {f"detector.{key}": value for key, value in changes.items()}
    # From scratch, since the built-in finder has learned from all of `crop-pests`.
    model = pestscout.train(folder, detector=name, preset=preset, settings=settings, plots=plots, from_scratch=True)
    seconds = time.perf_counter() - began
    scores = score_model(model, guide, scored, warn_of_bad_photo).detection
    assert scores
    return scores.map, scores.map50, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds crop-pests")
    parser.add_argument("work", type=Path, help="for the guide and the plots; a guide that is there is kept")
    parser.add_argument("runs", nargs="*", default=list(DETECTORS))
    parser.add_argument("--split", choices=("val", "test"), default="test", help="choose settings on val")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("pestscout").setLevel(logging.INFO)
    if not (folder := options.work / "six-pests").exists():
        write_six_pests(options.data / "crop-pests", folder)
    for run in options.runs:
        overall, at_half, seconds = measure(run, folder, options.split, options.work / "plots" / run.replace("/", "_"))
        print(f"{run}: {options.split} mAP {overall:.1f}, AP50 {at_half:.1f}, trained in {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
