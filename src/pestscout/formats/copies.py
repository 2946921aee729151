"""Which photos are copies of one another."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from pestscout.arrays import Floats, Integers
from pestscout.errors import PhotoError
from pestscout.formats.likeness import VIEWS, likeness, look_of, search_keys
from pestscout.formats.photos import open_photo
from pestscout.progress import track

logger = logging.getLogger(__name__)

# Different pinned moths in one pose reach about 0.75, and most copies are over 0.9.
_ALIKE, _SAME = 0.8, 0.98
_SAME_OFFSET = 0.003
_LARGEST_FAMILY, _LARGEST_SHARE = 50, 0.1
_NEIGHBOURS, _TREES, _LEAF = 3, 6, 1024
_PAIRS_AT_ONCE = 256
_ROBOFLOW_COPY = re.compile(r"(.+?)(_(jpe?g|png|bmp|webp|tiff?))*\.rf\.[0-9a-z]+", re.IGNORECASE)

Link = tuple[float, int, int]
"""How alike two photos are, and their indices."""


def group_copies(paths: Sequence[Path]) -> list[list[int]]:
    """The indices of each photo and its copies, in order. A photo that cannot be read has only its name to go by."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(paths)))
    largest, parted = max(_LARGEST_FAMILY, _LARGEST_SHARE * len(paths)), []
    for strength, one, other in sorted([*_links_by_name(paths), *_links_by_look(paths)], reverse=True):
        # Views of one scene chain up, each like the next, until nothing would be left to test on.
        if strength >= _SAME or groups.subset_size(one) + groups.subset_size(other) <= largest:
            groups.merge(one, other)
        elif not groups.connected(one, other):
            parted.append((paths[one], paths[other]))
    if parted:
        logger.warning(
            "Too many photos look alike to stay in one split, such as %s and %s; for a fair test, give splits by place "
            "or date",
            *parted[0],
        )
    return sorted(map(sorted, groups.subsets()))


def _links_by_name(paths: Sequence[Path]) -> Iterator[Link]:
    """Roboflow exports `a.jpg` as several `a_jpg.rf.<hash>.jpg`, cropped and altered in any way."""
    exports = [_ROBOFLOW_COPY.fullmatch(path.stem) for path in paths]
    export_of = {export[1]: number for number, export in enumerate(exports) if export}
    for number, (path, export) in enumerate(zip(paths, exports, strict=True)):
        if (namesake := export_of.get(export[1] if export else path.stem, number)) != number:
            yield 1.0, number, namesake


def _links_by_look(paths: Sequence[Path]) -> Iterator[Link]:
    numbers, distinct, first_with = [], [], dict[tuple[bytes, float], int]()
    for number, path in enumerate(track(paths, len(paths), "Looking for copies")):
        with suppress(PhotoError):  # It is reported when it is trained on or scored.
            own = look_of(open_photo(path))
            # Exact copies are set aside, or they would crowd the altered ones out of each other's neighbours.
            key = hashlib.sha256(own.rings.tobytes()).digest(), own.offset
            if (first := first_with.setdefault(key, number)) != number:
                yield 1.0, first, number
            else:
                numbers.append(number)
                distinct.append(own)
    if len(distinct) < 2:
        return
    rings, owners = np.concatenate([look.rings for look in distinct]), np.repeat(numbers, VIEWS)
    offsets = np.repeat([look.offset for look in distinct], VIEWS)
    distinct.clear()
    with threadpool_limits(1, user_api="blas"):  # The number of threads changes how sums round.
        pairs = _near_pairs(search_keys(rings), owners)
        batches = np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE))
        strengths = np.concatenate([likeness(*rings[batch.T]) for batch in batches])
    alike = (strengths >= _ALIKE) & (np.ptp(offsets[pairs], axis=1) < _SAME_OFFSET)
    yield from zip(strengths[alike].tolist(), *owners[pairs[alike]].T.tolist(), strict=True)


def _near_pairs(keys: Floats, owners: Integers) -> Integers:
    """Each view with its nearest of other photos. Only keys in one leaf of a random tree are compared: n log n."""
    rng, zooms = np.random.default_rng(0), keys.shape[1]
    keys, owners = keys.reshape(-1, keys.shape[2]), np.repeat(owners, zooms)

    def leaves(rows: Integers) -> Iterator[Integers]:
        if len(rows) <= _LEAF:
            yield rows
            return
        one, other = keys[rng.choice(rows, 2, replace=False)]
        for half in np.array_split(rows[np.argsort(keys[rows] @ (one - other), kind="stable")], 2):
            yield from leaves(half)

    pairs = []
    for _ in range(_TREES if len(keys) > _LEAF else 1):
        for rows in leaves(np.arange(len(keys))):
            closeness = np.where(owners[rows, None] == owners[rows], -np.inf, keys[rows] @ keys[rows].T)
            nearest = np.argpartition(-closeness, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
            pairs.append(np.stack([np.repeat(rows, _NEIGHBOURS), rows[nearest].ravel()], axis=1))
    return np.unique(np.sort(np.concatenate(pairs) // zooms, axis=1), axis=0)
