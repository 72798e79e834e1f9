"""The photographs, and SIFT descriptors at their keypoints."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError, library
from bench.data.store import Store

SIFT_CONTRAST_THRESHOLD = 0.005
SIFT_DIMENSIONS = 128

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
