"""The data set hashes: perceptual hashes of 64 bits, of square parts of the photographs.

The parts lie at random places, so those that nearly coincide, or that show the same smooth shading,
are near-duplicates.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.common import Array, library
from bench.data import pictures
from bench.data.store import SEED, Store

ROWS = 1_000_000
SIDE = 32  # pixels
FREQUENCIES = 8  # on a side


def load(store: Store, count: int) -> Array:
    """Rows of 64 truth values, in a random order."""

    def make() -> list[Array]:
        random, cv2 = np.random.RandomState(SEED), library("cv2")
        grey = [cv2.pyrDown(picture) for picture in pictures.photographs(store)]
        found = []
        for picture in grey:
            parts = sliding_window_view(picture, (SIDE, SIDE))
            places = (random.randint(side, size=count // len(grey) + 1) for side in parts.shape[:2])
            found.append(perceptual_hashes(parts[tuple(places)]))
        return [random.permutation(np.concatenate(found))[:count]]

    return store.arrays(f"hashes-{count}", ["bits"], make)[0]


def perceptual_hashes(parts: Array) -> Array:
    """pHash: whether each of the lowest frequencies of the cosine transform is above the median."""
    cosines = np.cos(np.pi * np.outer(np.arange(FREQUENCIES), np.arange(SIDE) + 0.5) / SIDE)
    lowest = (cosines @ parts @ cosines.T).reshape(len(parts), -1)
    return np.asarray(lowest > np.median(lowest, axis=1, keepdims=True))
