"""Up to 115 million SIFT descriptors of windows in the photographs, made with PyTorch.

Each photograph is taken at several scales.  At each scale, grids are laid over it at several
angles, both plain and mirrored, and each point of a grid is the centre of a window.  A data set is
a uniform sample of the windows that are not flat.
"""

import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bench.common import Array, BenchError, library, say
from bench.data import pictures
from bench.data.pictures import SIFT_DIMENSIONS
from bench.data.store import SEED, Store

Tensor = Any

WINDOW = 16  # pixels on a side
BINS = 4  # on a side of a window
DIRECTIONS = 8  # of the gradients in a bin
GREATEST_VALUE = 0.2  # in a descriptor of unit length, as in SIFT

STEP = WINDOW // 2  # of a grid
ANGLES = 17  # odd, so that no grid is another one turned by a right angle or two
GRIDS = 2 * ANGLES
SCALES = [2 ** (-i / 3) for i in range(12)]
BLUR = 1  # pixels
MARGIN = 14  # pixels; a window reaches no farther from its centre, at any angle
LEAST_DEVIATION = 1  # of a window's grey levels; a flatter one holds little but rounding

SURPLUS = 1.1  # as the size of a sample varies, and some of its descriptors are equal
PCA_SAMPLE = 200_000
BATCH = {"cpu": 1 << 10, "cuda": 1 << 17}  # windows that are described at a time
TRANSFER_ROWS = 1 << 22


@dataclass(frozen=True)
class Level:
    """A photograph at one scale."""

    number: int  # in SCALES
    grey: Array
    textured: Array  # for each pixel, whether it can be the centre of a window


def make(store: Store, count: int, dimensions: int) -> Array:
    """So many distinct vectors of unit length, in half precision and in a random order."""
    if dimensions > SIFT_DIMENSIONS:
        raise BenchError(f"patches has at most {SIFT_DIMENSIONS} dimensions")
    torch = library("torch")
    say(f"preparing {count:,} patches of {dimensions} dimensions")
    random = torch.Generator(store.torch_device or "cpu").manual_seed(SEED)
    rows = _distinct(_reduced(_sample(_levels(store), count, random), dimensions), count, random)
    torch.cuda.empty_cache()
    return rows


def describe(grey: Tensor, windows: Tensor) -> Tensor:
    """SIFT's histograms of gradients, for windows that are rows of (x, y, angle, mirror)."""
    torch = library("torch")
    functional, on_device = torch.nn.functional, {"device": grey.device}

    # The gradients need one more pixel on each side.
    along = torch.arange(WINDOW + 2, **on_device) - (WINDOW + 1) / 2
    x, y, angle, mirror = windows.T[:, :, None, None]
    across, down = _turn(mirror * along, along[:, None], angle)
    height, width = grey.shape
    points = torch.stack([(x + across) / (width - 1), (y + down) / (height - 1)], dim=-1) * 2 - 1
    pixels = functional.grid_sample(
        grey[None, None], points.flatten(1, 2)[None], padding_mode="border", align_corners=True
    ).view(-1, WINDOW + 2, WINDOW + 2)
    dx = (pixels[:, 1:-1, 2:] - pixels[:, 1:-1, :-2]).flatten(1)[:, None]
    dy = (pixels[:, 2:, 1:-1] - pixels[:, :-2, 1:-1]).flatten(1)[:, None]

    # A gradient is shared between the two nearest directions, and the four nearest bins.
    direction = (torch.atan2(dy, dx) * (DIRECTIONS / math.tau)) % DIRECTIONS
    apart = (direction - torch.arange(DIRECTIONS, **on_device)[:, None]).abs_()
    shares = apart.sub_(DIRECTIONS / 2).abs_().sub_(DIRECTIONS / 2 - 1).relu_()
    inner, bins = along[1:-1], torch.arange(BINS, **on_device)[:, None] - (BINS - 1) / 2
    weights = (1 - (inner * BINS / WINDOW - bins).abs()).relu() * (-2 * (inner / WINDOW) ** 2).exp()
    histograms = shares.mul_(torch.hypot(dx, dy)) @ torch.kron(weights, weights).T
    unit = functional.normalize(histograms.flatten(1))
    return functional.normalize(unit.clamp(max=GREATEST_VALUE))


def _turn(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()


def _levels(store: Store) -> list[Level]:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        levels = [
            pool.map(partial(_level, picture), range(len(SCALES)))
            for picture in pictures.photographs(store)
        ]
        return [level for some in levels for level in some if level.textured.any()]


def _level(picture: Array, number: int) -> Level:
    cv2, window = library("cv2"), (WINDOW, WINDOW)
    size = [math.ceil(side * SCALES[number]) for side in reversed(picture.shape)]
    grey = cv2.resize(picture, size, interpolation=cv2.INTER_AREA).astype(np.float32)
    variance = cv2.blur(grey * grey, window) - cv2.blur(grey, window) ** 2
    textured, inside = np.zeros(grey.shape, bool), (slice(MARGIN, -MARGIN),) * 2
    textured[inside] = variance[inside] >= LEAST_DEVIATION**2
    return Level(number, cv2.GaussianBlur(grey, (0, 0), BLUR), textured)


def _sample(levels: list[Level], count: int, random: Any) -> list[tuple[Tensor, Tensor]]:
    """For each level, its pixels and its part of somewhat more than `count` windows."""
    torch = library("torch")
    total = sum(np.count_nonzero(level.textured) for level in levels) * GRIDS // STEP**2
    wanted = SURPLUS * count + 5 * math.sqrt(count)
    if wanted > total:
        raise BenchError(f"the photographs have {total:,} windows, too few for {count:,} patches")
    say(f"  the photographs have {total:,} windows")
    return [
        (torch.from_numpy(level.grey).to(random.device), _windows(level, wanted / total, random))
        for level in levels
    ]


def _windows(level: Level, share: float, random: Any) -> Tensor:
    torch, device = library("torch"), random.device
    height, width = level.grey.shape
    side = math.ceil(math.hypot(height, width) / STEP)
    draws = torch.rand(GRIDS, side, side, generator=random, device=device)
    grid, row, column = (draws < share).nonzero(as_tuple=True)

    # A scale's angles lie between those of the next one, and each grid has an origin of its own.
    angle = (grid // 2 + level.number % 2 / 2) * (math.tau / ANGLES)
    origin = torch.rand(2, GRIDS, generator=random, device=device)[:, grid] - side / 2
    x, y = _turn((column + origin[0]) * STEP, (row + origin[1]) * STEP, angle)
    x, y = (x + width / 2).clamp(0, width - 1), (y + height / 2).clamp(0, height - 1)
    kept = torch.from_numpy(level.textured).to(device)[y.long(), x.long()]
    return torch.stack([x, y, angle, 1.0 - grid % 2 * 2], dim=1)[kept]


def _reduced(sample: list[tuple[Tensor, Tensor]], dimensions: int) -> Tensor:
    """The descriptors' principal components, scaled to unit length."""
    torch, device = library("torch"), sample[0][0].device
    count = sum(len(windows) for _, windows in sample)

    def descriptors(every: int) -> Iterator[Tensor]:
        for grey, windows in sample:
            for batch in windows[::every].split(BATCH.get(device.type, BATCH["cpu"])):
                if len(batch) > 0:
                    yield describe(grey, batch)

    some = torch.cat(list(descriptors(math.ceil(count / PCA_SAMPLE))))
    mean, covariance = some.mean(dim=0), some.T.cov().double().cpu()
    axes = torch.linalg.eigh(covariance).eigenvectors.flip(1)[:, :dimensions].float().to(device)

    rows, done = torch.empty(count, dimensions, dtype=torch.half, device=device), 0
    for batch in descriptors(1):
        rows[done : done + len(batch)] = torch.nn.functional.normalize((batch - mean) @ axes)
        done += len(batch)
    return rows


def _distinct(rows: Tensor, count: int, random: Any) -> Array:
    """A sample of the rows, in the host's memory, of which no two have the same hash."""
    torch, device = library("torch"), rows.device
    weights = torch.randint(1 << 62, rows.shape[1:], generator=random, device=device) * 2 + 1
    parts = rows.view(torch.int16).split(BATCH.get(device.type, BATCH["cpu"]))
    hashes, order = torch.cat([(part * weights).sum(dim=1) for part in parts]).sort()
    distinct = order[hashes != hashes.roll(1)]
    say(f"  {len(distinct):,} of {len(rows):,} descriptors are distinct")
    if len(distinct) < count:
        raise BenchError(f"the photographs repeat themselves too much for {count:,} patches")

    chosen = distinct[torch.randperm(len(distinct), generator=random, device=device)[:count]]
    result = np.empty((count, rows.shape[1]), np.float16)
    target = torch.from_numpy(result).zero_()  # on all cores, since page faults take the most time
    for part, ids in zip(target.split(TRANSFER_ROWS), chosen.split(TRANSFER_ROWS), strict=True):
        part.copy_(rows[ids])
    return result
