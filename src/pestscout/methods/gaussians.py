"""Each species as a Gaussian over predicted trait strengths, after Parikh and Grauman 2011."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from pestscout.arrays import Floats
from pestscout.methods.lessons import Lessons, Space, class_means
from pestscout.methods.options import LinearSettings
from pestscout.settings import Positive


@dataclass(frozen=True, kw_only=True)
class GaussianSettings(LinearSettings):
    placing: Literal["midway", "line"] = "line"
    shrinkage: Positive = 50.0
    """In mean eigenvalues of the covariance. An unseen centre is off by far more than its photos vary."""


@dataclass(frozen=True)
class Gaussians(Space):
    """The score is a multiple of the log-posterior. All share the seen species' mean covariance, as the unseen must."""

    reader: Floats
    """(features, traits): to strengths, whitened by that covariance."""
    centres: Floats

    @classmethod
    def around(cls, lessons: Lessons, reader: Floats, table: Floats, settings: GaussianSettings) -> Self:
        """`reader` maps features to strengths, and `table` ranks all species on each."""
        strengths = lessons.features @ reader
        means = class_means(strengths, lessons.classes)
        residuals = (strengths - means[lessons.classes]) / np.sqrt(len(means) * lessons.counts[lessons.classes, None])
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        floor = settings.shrinkage * max(variances.mean(), 1e-6 * np.square(means).mean(), 1e-20)
        whitening = axes / np.sqrt(variances.clip(min=0) + floor)
        place = place_midway if settings.placing == "midway" else place_on_line
        columns = zip(table.T, table[lessons.seen].T, means.T, strict=True)
        centres = np.stack([place(*column) for column in columns], axis=1)
        centres[lessons.seen] = means
        # One temperature for all fits, so that a calibration from rehearsal holds for the last of them.
        whitening /= max(np.sqrt(np.square(means @ whitening).sum(axis=1).mean()), 1e-6)
        whitened = (each @ whitening for each in (reader, centres[: lessons.candidates]))
        return cls(*lessons.space.arrays().values(), *(each.astype(np.float32) for each in whitened))

    def score(self, embeddings: Floats) -> Floats:
        """Less the term that all species share, which would only blur calibration."""
        return np.asarray(self.features(embeddings) @ self.reader @ self.centres.T - np.square(self.centres).sum(1) / 2)


def place_midway(ranks: Floats, seen_ranks: Floats, seen_means: Floats) -> Floats:
    """Level with seen species of equal rank, midway between those on either side, or a mean step past the last."""
    levels, groups = np.unique(seen_ranks, return_inverse=True)
    heights = np.bincount(groups, seen_means) / np.bincount(groups)
    step = np.ptp(heights) / max(len(heights) - 1, 1)
    padded = np.concatenate([[heights[0] - 2 * step], heights, [heights[-1] + 2 * step]])
    below, above = np.searchsorted(levels, ranks, side="right"), np.searchsorted(levels, ranks, side="left") + 1
    return np.asarray((padded[below] + padded[above]) / 2)


def place_on_line(ranks: Floats, seen_ranks: Floats, seen_means: Floats) -> Floats:
    """On the least-squares line through all seen species, which keeps two unseen ones in one gap apart."""
    offsets = seen_ranks - seen_ranks.mean()
    slope = offsets @ seen_means / max(offsets @ offsets, 1e-12)
    return np.asarray(seen_means.mean() + slope * (ranks - seen_ranks.mean()))
