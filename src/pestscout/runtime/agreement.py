"""The check that a network passes before it is trusted in a lower precision than float32."""

import numpy as np
from PIL import Image

from pestscout.arrays import Floats, Pixels

# Relative to float32. Sound bf16 stays under 0.03; the faults reported on some processors give noise or NaN.
TOLERANCE = 0.06


def probe_pictures(side: int) -> Pixels:
    """Coloured blobs of several sizes, which excite a network more as a photo does than white noise would."""
    rng = np.random.default_rng(0)
    blobs = (Image.fromarray(rng.integers(0, 256, (cells, cells, 3), dtype=np.uint8)) for cells in (4, 12, 40))
    return np.stack([np.asarray(blob.resize((side, side), Image.Resampling.BICUBIC)) for blob in blobs])


def relative_error(answers: Floats, expected: Floats) -> float:
    """NaN if any answer is, and so never within the tolerance."""
    return float(np.linalg.norm(answers - expected) / np.linalg.norm(expected))
