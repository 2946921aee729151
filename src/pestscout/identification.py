"""Photos' way from pixels to findings: boxes, crops, embeddings, verdicts."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import starmap, zip_longest
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pestscout import boxes
from pestscout.arrays import Floats, Pixels
from pestscout.detectors.detector import Detector, Found
from pestscout.detectors.finder import Finder
from pestscout.encoders.crops import crop_specimens
from pestscout.encoders.encoder import Encoder
from pestscout.encoders.locating import LocatingEncoder, patch_recipe
from pestscout.encoders.specimens import embed_specimens
from pestscout.errors import PhotoError
from pestscout.formats.drawing import save_drawing
from pestscout.formats.photos import Photo, PhotoSource, open_photo, turn_for
from pestscout.judging import SPECIMENS_AT_ONCE, Judge, Spotted, Viewed
from pestscout.progress import track
from pestscout.results import Finding
from pestscout.runtime.network import LeftToParentError, has_cuda, lender, load_network
from pestscout.runtime.workers import map_in_order

# For more specimens to be judged with those that wait.
_LONGEST_WAIT_SECONDS = 1.0
# Threads are done with fewer photos before processes have started.
_FEWEST_FOR_PROCESSES = 1000


class Job(NamedTuple):
    label: str
    """What the results call the photo."""
    source: PhotoSource
    drawing: Path | None = None
    """Where its labelled copy goes."""


def label_of(source: PhotoSource, number: int = 0) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"<photo {number}>"


def _turn_for(photo: Photo) -> AbstractContextManager[object]:
    """Turns are taken within one process, so a worker leaves a photo that needs one to its parent."""
    turn = turn_for(photo)
    if lender.get() and not isinstance(turn, nullcontext):
        raise LeftToParentError
    return turn


class Sighting(NamedTuple):
    finding: Finding
    embedding: Floats | None
    """None for a row that is no specimen."""


@dataclass(frozen=True)
class Identifier:
    encoder: Encoder
    finder: Detector | None
    """None takes each photo whole."""
    judge: Judge

    def prepare(self) -> None:
        """Download and compile now: in a worker it would take more memory, and Ctrl-C would have to wait for it."""
        for side in filter(None, (self.encoder.side, self.encoder.small_side)):
            load_network(replace(self.encoder, side=side).recipe())
        if self.finder:
            self.finder.prepare()
        if isinstance(self.encoder, LocatingEncoder):
            load_network(patch_recipe(self.encoder))

    def stream(self, jobs: Sequence[Job]) -> Iterator[list[Finding]]:
        """Each photo's rows, in order."""
        self.prepare()
        if not self._calls_for_processes(jobs):
            return self._rows(jobs)
        from pestscout.runtime.processes import map_in_processes

        return track(map_in_processes(self._rows, jobs), len(jobs), "Identifying")

    def examine(self, job: Job, xyxy: Floats | None = None) -> list[Sighting]:
        """Boxes that are given take the place of finding."""
        try:
            photo = open_photo(job.source)
            with _turn_for(photo):
                specimens = self._spot(photo, xyxy)
                (findings,) = self.judge([Viewed(job.label, specimens)])
                if job.drawing:
                    save_drawing(job.drawing, photo, findings)
        except PhotoError as error:
            specimens, (findings,) = [], self.judge([Viewed(job.label, error=str(error))])
        return list(starmap(Sighting, zip_longest(findings, (each.embedding for each in specimens))))

    def embed(self, photo: Photo, found: Found) -> list[Spotted]:
        scores = [round(score, 4) for score in found.scores.tolist()]
        classes = [None] * len(scores) if found.classes is None else found.classes.tolist()
        return list(map(Spotted, found.xyxy, embed_specimens(self.encoder, photo, found.xyxy), scores, classes))

    def _calls_for_processes(self, jobs: Sequence[Job]) -> bool:
        return (
            len(jobs) >= _FEWEST_FOR_PROCESSES
            and has_cuda()
            and hasattr(os, "memfd_create")  # They share memory as only Linux can.
            and isinstance(self.finder, Finder | None)  # The published detectors hold the GPU themselves.
            and all(isinstance(job.source, str | Path) for job in jobs)
        )

    def _rows(self, jobs: Sequence[Job]) -> Iterator[list[Finding]]:
        if jobs and jobs[0].drawing:  # Named at once, while the pixels are at hand.
            return map_in_order(lambda job: [each.finding for each in self.examine(job)], jobs, "Identifying")
        if lender.get() and not (self.finder or self.encoder.small_side or isinstance(self.encoder, LocatingEncoder)):
            return self._judged(self._view_together(jobs))
        return self._judged(map_in_order(lambda job: self._view(job, self._spot), jobs, "Identifying"))

    def _view_together(self, jobs: Sequence[Job]) -> Iterator[Viewed]:
        """Whole photos in one call of the network, since a worker's every call takes its parent's time."""
        squares: list[Pixels] = []

        def crop(photo: Photo) -> list[Spotted]:
            squares.append(crop_specimens(photo, xyxy := boxes.whole(photo.size), self.encoder.side))
            return [Spotted(xyxy[0], np.empty(0))]

        photos = [self._view(job, crop) for job in jobs]
        embeddings = iter(load_network(self.encoder.recipe())(np.concatenate(squares)) if squares else ())
        for photo in photos:
            yield photo._replace(specimens=[Spotted(each.xyxy, next(embeddings)) for each in photo.specimens])

    def _view(self, job: Job, spot: Callable[[Photo], list[Spotted]]) -> Viewed:
        try:
            photo = open_photo(job.source)
            with _turn_for(photo):
                return Viewed(job.label, spot(photo))
        except PhotoError as error:
            return Viewed(job.label, error=str(error))

    def _judged(self, photos: Iterable[Viewed]) -> Iterator[list[Finding]]:
        waiting: list[Viewed] = []
        since = time.monotonic()
        for photo in photos:
            waiting.append(photo)
            is_full = sum(len(each.specimens) for each in waiting) >= SPECIMENS_AT_ONCE
            if is_full or time.monotonic() - since > _LONGEST_WAIT_SECONDS:
                yield from self.judge(waiting)
                waiting, since = [], time.monotonic()
        yield from self.judge(waiting)

    def _spot(self, photo: Photo, xyxy: Floats | None = None) -> list[Spotted]:
        if xyxy is None and self.finder:
            return self.embed(photo, self.finder.find(photo))
        if xyxy is None and isinstance(self.encoder, LocatingEncoder):
            embedding, box = self.encoder.locate(photo, boxes.whole(photo.size)[0])
            return [Spotted(box, embedding)]
        xyxy = boxes.whole(photo.size) if xyxy is None else xyxy
        return list(map(Spotted, xyxy, embed_specimens(self.encoder, photo, xyxy)))
