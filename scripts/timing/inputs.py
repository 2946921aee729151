"""What the benchmark runs on. Nothing was tuned to it: the larger inputs are made up afresh."""

import csv
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from pestscout.standard_traits import STANDARD_TRAITS

PHOTOS = 500
_PHONE_SIZE, _PHONE_SHOTS = (4000, 3000), 25


@dataclass(frozen=True)
class Inputs:
    data: Path
    scratch: Path

    def field_photos(self) -> list[Path]:
        """Of up to 640 px."""
        return sorted((self.data / "crop-pests" / "JPEGImages").iterdir())[::3][:PHOTOS]

    def thumbnails(self) -> list[Path]:
        """Of 224 px."""
        return sorted((self.data / "moths" / "photos").glob("*/*"))[::4][:PHOTOS]

    def phone_photos(self) -> list[Path]:
        """Field photos at 12 MP, with a sensor's noise, which gives them a phone's file size and time to decode."""
        noise = np.random.default_rng(0).normal(0, 4, (*_PHONE_SIZE[::-1], 1)).astype(np.int16)
        shots = [self.scratch / f"phone-{number}.jpg" for number in range(_PHONE_SHOTS)]
        for source, shot in zip(self.field_photos()[::20], shots, strict=True):
            if not shot.exists():
                pixels = np.asarray(Image.open(source).convert("RGB").resize(_PHONE_SIZE)) + noise
                Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(shot, quality=92)
        return shots * (PHOTOS // _PHONE_SHOTS)

    def folder_of(self, name: str, photos: list[Path]) -> Path:
        """`identify` keeps no cache of photos, so a link costs what a new photo does."""
        folder = self.scratch / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for number, photo in enumerate(photos):
            (folder / f"{number:05}{photo.suffix}").symlink_to(photo.absolute())
        return folder

    def species_table(self, count: int) -> Path:
        rng, path = np.random.default_rng(0), self.scratch / f"{count}-species.csv"
        rows = [[f"species {number}", *(rng.random(len(STANDARD_TRAITS)) < 0.25) * 1] for number in range(count)]
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([["species", *STANDARD_TRAITS], *rows])
        return path
