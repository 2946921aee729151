"""One photo's way from pixels to findings: boxes, crops, embeddings, verdicts."""

import os
import threading
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from pestscout import boxes
from pestscout.arrays import Flags, Floats
from pestscout.detectors.detector import Detector
from pestscout.encoders.crops import crop_specimens
from pestscout.encoders.encoder import Encoder
from pestscout.errors import PestscoutError, PhotoError
from pestscout.formats.labelled_photos import save_drawing
from pestscout.formats.photos import Photo, PhotoSource, list_photos, open_photo
from pestscout.naming import Namer
from pestscout.results import Finding
from pestscout.runtime.network import load_network

Photos = PhotoSource | Iterable[PhotoSource]
"""A photo or a folder, or several."""

# Larger photos take turns, so that memory does not grow with the number of cores.
_LARGE_PIXELS = 30_000_000
_large_photo = threading.Lock()


def expand_folders(photos: Photos) -> list[PhotoSource]:
    """Each folder is replaced by the photos under it, less those that are listed already."""
    given = [photos] if isinstance(photos, str | os.PathLike | Image.Image | np.ndarray) else list(photos)
    listed = {Path(source).absolute() for source in given if isinstance(source, str | os.PathLike)}
    sources: list[PhotoSource] = []
    empty = []
    for source in given:
        if not (isinstance(source, str | os.PathLike) and os.path.isdir(source)):  # noqa: PTH112
            sources.append(source)
            continue
        if not (paths := list_photos(Path(source))):
            empty.append(str(source))
        sources += [path for path in paths if path.absolute() not in listed]
        listed.update(path.absolute() for path in paths)
    if empty and not sources:
        raise PestscoutError(f"there are no photos in {', '.join(empty)}")
    return sources


class Job(NamedTuple):
    number: int
    source: PhotoSource
    drawing: Path | None
    """Where its labelled copy goes."""


@dataclass(frozen=True)
class Identifier:
    encoder: Encoder
    namer: Namer
    finder: Detector | None
    """None takes each photo whole."""
    allowed: Flags | None = None

    def prepare(self) -> None:
        """Download and compile now: in a worker it would take more memory, and Ctrl-C would have to wait for it."""
        if self.finder:
            self.finder.prepare()
        load_network(self.encoder.recipe())

    def __call__(self, job: Job) -> list[Finding]:
        number, source, drawing = job
        label = os.fspath(source) if isinstance(source, str | os.PathLike) else f"<photo {number}>"
        try:
            photo = open_photo(source)
            with _large_photo if photo.size[0] * photo.size[1] > _LARGE_PIXELS else nullcontext():
                findings = self._identify(label, photo) or [Finding(label, "none")]
                if drawing:
                    save_drawing(drawing, photo, findings)
                return findings
        except PhotoError as error:
            return [Finding(label, "error", message=str(error))]

    def _identify(self, label: str, photo: Photo) -> list[Finding]:
        found = self.finder.find(photo) if self.finder else None
        xyxy = found.xyxy if found else boxes.whole(photo.size)
        scores = [round(float(score), 4) for score in found.scores] if found else [None]
        crops = crop_specimens(photo, xyxy, self.encoder.side)
        network = load_network(self.encoder.recipe())
        return [
            self._name(label, box, score, network(crop[None]))
            for box, score, crop in zip(xyxy, scores, crops, strict=True)
        ]

    def _name(self, label: str, box: Floats, box_score: float | None, embedding: Floats) -> Finding:
        (guess,), (confidence,), (named,) = self.namer.judge(embedding, self.allowed)
        species, basis, reader = self.namer.species[guess], self.namer.basis(guess), self.namer.trait_reader
        agreed, disagreed = reader.compare(embedding[0], species) if reader and basis == "traits" else ((), ())
        return Finding(
            photo=label,
            status="named" if named else "unknown",
            species=species.name if named else None,
            best_guess=species.name,
            confidence=round(float(confidence), 4),
            basis=basis,
            xmin=int(box[0]),
            ymin=int(box[1]),
            xmax=int(np.ceil(box[2])),
            ymax=int(np.ceil(box[3])),
            box_score=box_score,
            traits_agreed=agreed,
            traits_disagreed=disagreed,
        )
