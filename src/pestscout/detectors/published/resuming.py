"""Keeping a training's state in the cache folder, so that the same command goes on from there after a kill."""

import logging
import shutil
import time
from collections.abc import Callable
from typing import Any

import torch

from pestscout.formats.atomic import replacing
from pestscout.runtime.cache import cache_folder

logger = logging.getLogger(__name__)

# The pause between two saves is this many times what the last one took, within these limits.
_WORK_A_SAVE, _LEAST_SECONDS, _MOST_SECONDS = 20.0, 5.0, 60.0


class SavedState:
    def __init__(self, job_key: str) -> None:
        # In a folder of its own, which also takes the scratch file that a kill may leave.
        self._path = cache_folder() / "training" / job_key / "state.pt"
        self._due = time.monotonic() + _LEAST_SECONDS

    def read(self) -> dict[str, Any] | None:
        if not self._path.exists():
            return None
        try:
            return dict(torch.load(self._path, map_location="cpu", weights_only=True))
        except Exception:  # What torch raises depends on where the damage lies.
            logger.warning("%s is damaged, so the training starts again", self._path)
            return None

    def write_if_due(self, state: Callable[[], dict[str, Any]]) -> None:
        if (began := time.monotonic()) < self._due:
            return
        try:
            with replacing(self._path) as scratch, scratch.open("wb") as file:
                torch.save(state(), file)
        except (OSError, RuntimeError) as error:
            logger.warning("The training goes on, but its state cannot be saved for resuming: %s", error)
            self._due = float("inf")
        else:
            pause = _WORK_A_SAVE * (time.monotonic() - began)
            self._due = time.monotonic() + min(max(pause, _LEAST_SECONDS), _MOST_SECONDS)

    def remove(self) -> None:
        shutil.rmtree(self._path.parent, ignore_errors=True)
