"""Splits for a guide that gives none: by species, with a fixed seed, and with a photo's copies on its side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from pestscout.formats.copies import group_copies
from pestscout.guide import LabelledPhoto, Split

_HELD_OUT_SHARE = 0.1

Kind = tuple[str, bool]
"""A species, and whether its specimen has a box: each kind is shared out by itself."""


@dataclass(frozen=True)
class _Family:
    """A photo and its copies."""

    numbers: list[int]
    kinds: frozenset[Kind]


def with_dealt_splits(photos: Sequence[LabelledPhoto]) -> tuple[LabelledPhoto, ...]:
    """80 / 10 / 10. A val or test split that is given stays as it is, and no given test photo is opened.

    With too few different photos a split stays empty, val first.
    """
    return _deal(photos, ("test", "val"))


def with_validation(photos: Sequence[LabelledPhoto]) -> tuple[LabelledPhoto, ...]:
    """As `with_dealt_splits`, but no photo is given up to a test split."""
    return _deal(photos, ("val",))


def _deal(photos: Sequence[LabelledPhoto], splits: Sequence[Split]) -> tuple[LabelledPhoto, ...]:
    missing = [split for split in splits if all(photo.split != split for photo in photos)]
    families = _families(photos) if missing else []
    if not families:
        return tuple(photos)
    # A tenth of all the photos, but never so much of those left that training starves.
    share = min(_HELD_OUT_SHARE * len(photos) / sum(len(family.numbers) for family in families), 2 * _HELD_OUT_SHARE)
    dealt = _share_out(families, {"train": 1 - share * len(missing), **dict.fromkeys(missing, share)})
    split_of = {number: split for split, own in dealt.items() for family in own for number in family.numbers}
    return tuple(replace(photo, split=split_of.get(number, photo.split)) for number, photo in enumerate(photos))


def _families(photos: Sequence[LabelledPhoto]) -> list[_Family]:
    """Those that are all for training, shuffled."""
    pool = sorted((n for n, photo in enumerate(photos) if photo.split != "test"), key=lambda n: photos[n].path)
    families = []
    for group in group_copies([photos[number].path for number in pool]):
        numbers = [pool[index] for index in group]
        if all(photos[number].split == "train" for number in numbers):
            kinds = {(each.species, each.xyxy is not None) for number in numbers for each in photos[number].specimens}
            families.append(_Family(numbers, frozenset(kinds)))
    return [families[index] for index in np.random.default_rng(0).permutation(len(families))]


def _share_out(families: Sequence[_Family], shares: dict[Split, float]) -> dict[Split, list[_Family]]:
    """Kind by kind from the rarest, each family goes to the split that is owed the most photos."""
    counts = Counter(kind for family in families for kind in family.kinds)

    def stratum(family: _Family) -> tuple[float, Kind | None]:
        return min(((counts[kind], kind) for kind in family.kinds), default=(np.inf, None))

    dealt: dict[Split, list[_Family]] = {split: [] for split in shares}
    owed = dict.fromkeys(shares, 0.0)
    taught: set[Kind] = set()
    spare = []
    # Large families go first, so that small ones can even out what they leave.
    for _, own in groupby(sorted(families, key=lambda family: (stratum(family), -len(family.numbers))), stratum):
        # Fractions carry over, so that rare species take turns in the test split; larger debts would drain the next.
        owed = {split: min(max(debt, -1), 1) for split, debt in owed.items()}
        for family in own:
            owed = {split: debt + shares[split] * len(family.numbers) for split, debt in owed.items()}
            is_needed = not family.kinds <= taught
            split = "train" if is_needed else max(owed, key=owed.__getitem__)
            owed[split] -= len(family.numbers)
            dealt[split].append(family)
            if split == "train":
                taught |= family.kinds
                spare += [family] * bool(family.kinds and not is_needed)
    for split in list(shares)[1:]:
        if spare and not any(family.kinds for family in dealt[split]):
            dealt[split].append(spare.pop())
            dealt["train"].remove(dealt[split][-1])
    return dealt
