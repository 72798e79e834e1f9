"""The photographs, and SIFT descriptors of them: at their keypoints, or on a grid."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError, library
from bench.data.store import SEED, Store

SIFT_CONTRAST_THRESHOLD = 0.005
SIFT_DIMENSIONS = 128

BIN = 4  # pixels; a window has 4 × 4 bins, and the grid's step is one bin
SCALES = [2 ** (-i / 2) for i in range(7)]
LEAST_DEVIATION = 1  # of a window's grey levels; a flatter one holds little but rounding
STRIP = 512  # rows of pixels described at a time

# The 24 pictures of sift: a Debian package, and their paths in it.
PHOTOGRAPHS = {
    "mate-backgrounds": [
        f"usr/share/backgrounds/mate/{folder}/{name}.jpg"
        for folder, names in (
            ("abstract", ("Elephants",)),
            ("nature", ("Aqua", "Blinds", "Dune", "FreshFlower", "Garden", "GreenMeadow")),
            ("nature", ("LadyBird", "RainDrops", "TwoWings", "Wood", "YellowFlower")),
        )
        for name in names
    ],
    "plasma-workspace-wallpapers": [
        f"usr/share/wallpapers/{name}/contents/images/{size}.jpg"
        for size, names in (
            ("2560x1600", ("Autumn", "BytheWater", "ColdRipple", "ColorfulCups", "EveningGlow")),
            ("2560x1600", ("FallenLeaf", "Kite", "OneStandsOut", "Path", "summer_1am")),
            ("5120x2880", ("Honeywave", "SafeLanding")),
        )
        for name in names
    ],
}


def photographs(store: Store) -> Iterator[Array]:
    """In grey."""
    cv2 = library("cv2")
    for path in _paths(store):
        if (picture := cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) is None:
            raise BenchError(f"{path} is not a picture")
        yield picture


def at_keypoints(picture: Array) -> Array:
    detector = library("cv2").SIFT.create(contrastThreshold=SIFT_CONTRAST_THRESHOLD)
    keypoints, descriptors = detector.detectAndCompute(picture, None)
    return np.asarray(descriptors if keypoints else np.empty((0, SIFT_DIMENSIONS)), np.float32)


def on_grids(store: Store, count: int) -> Array:
    """So many distinct descriptors as bytes, in a random order, or as many as there are."""
    cv2 = library("cv2")
    strips = []
    for picture in photographs(store):
        for scale in SCALES:
            scaled = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            strips += [scaled[y : y + STRIP + 3 * BIN] for y in range(0, len(scaled), STRIP)]

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        centres = list(pool.map(_windows, strips))
        random = np.random.RandomState(SEED)
        share = 1.1 * count / sum(map(len, centres))  # a tenth more, as some will be equal
        centres = [some[random.rand(len(some)) < share] for some in centres]
        found = np.concatenate(list(pool.map(_describe, strips, centres)))

    weights = random.randint(1 << 63, size=SIFT_DIMENSIONS // 8, dtype=np.uint64) * 2 + 1
    distinct = np.unique(found.view(np.uint64) @ weights, return_index=True)[1]
    return np.asarray(found[random.permutation(distinct)[:count]])


def _windows(strip: Array) -> Array:
    """The centres (x, y) of the grid's windows that lie in a strip and are not flat."""
    cv2, grey, window = library("cv2"), strip.astype(np.float32), (4 * BIN, 4 * BIN)
    grid = (slice(2 * BIN, 1 - 2 * BIN, BIN),) * 2
    variance = cv2.blur(grey * grey, window)[grid] - cv2.blur(grey, window)[grid] ** 2
    return (np.argwhere(variance >= LEAST_DEVIATION**2)[:, ::-1] * BIN + 2 * BIN).astype(np.float32)


def _describe(strip: Array, centres: Array) -> Array:
    if len(centres) == 0:
        return np.empty((0, SIFT_DIMENSIONS), np.uint8)
    cv2 = library("cv2")
    keypoints = cv2.KeyPoint.convert(centres, size=BIN / 1.5)  # OpenCV's bin is 1.5 sizes wide
    return np.asarray(cv2.SIFT.create().compute(strip, keypoints)[1], np.uint8)


def _paths(store: Store) -> list[Path]:
    """A folder's pictures, or Debian's 24.  They are ordered by size, which a copy keeps."""
    if store.photographs:
        pictures = (".jpg", ".jpeg", ".png")
        paths = [path for path in store.photographs.iterdir() if path.suffix.lower() in pictures]
        if not paths:
            raise BenchError(f"{store.photographs} holds no JPEG or PNG file")
    else:
        paths = [
            store.debian_package(package) / path
            for package, members in PHOTOGRAPHS.items()
            for path in members
        ]
    return sorted(paths, key=lambda path: (path.stat().st_size, path.name))
