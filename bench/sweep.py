"""Raises an index's search setting until it reaches a recall, and gives the curve on the way."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bench.recall import Point

EQUAL_RECALLS = (0.95, 0.99)  # at which indexes are compared
BISECTIONS = 2


def _between_counts(low: float, high: float) -> float:
    return round(math.sqrt(low * high))


def _between_recalls(low: float, high: float) -> float:
    return round(1 - math.sqrt((1 - low) * (1 - high)), 4)


@dataclass(frozen=True)
class Sweep:
    setting: str
    values: Sequence[float]
    between: Callable[[float, float], float] = _between_counts

    def curve(self, measure: Callable[[float], Point], level: float) -> list[Point]:
        """Measure each value up to the first that reaches `level`, then narrow the last step."""
        points: dict[float, Point] = {}
        low = None
        for high in self.values:
            points[high] = measure(high)
            if points[high].recall >= level:
                break
            low = high
        for _ in range(BISECTIONS):
            if low is None or (middle := self.between(low, high)) in points:
                break
            points[middle] = measure(middle)
            low, high = (low, middle) if points[middle].recall >= level else (middle, high)
        return [points[value] for value in sorted(points)]


def least_setting(curve: Sequence[Point], level: float) -> Point:
    """The first point that reaches a recall, or else the first with the curve's highest."""
    level = min(level, max(point.recall for point in curve))
    return next(point for point in curve if point.recall >= level)


SWEEPS = {
    "flash": Sweep(
        "flash.recall",
        (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1),
        _between_recalls,
    ),
    "hnsw": Sweep(
        "hnsw.ef_search", (10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 450, 640, 1000)
    ),
    "ivfflat": Sweep("ivfflat.probes", (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024)),
}
