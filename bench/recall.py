"""Recall of a set of answers, and the time that a recall-against-speed curve gives at a recall."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bench.common import Array, K

TIE_TOLERANCE = 1e-6  # relative; the server's operators add in single precision
LEAST_MISS_RATE = 5e-5  # half a miss in 1,000 queries; stands for none on a logarithmic scale


class Answered(Protocol):
    """A data set with exact answers."""

    @property
    def truth(self) -> Array: ...

    def distances(self, query: int, ids: Array) -> Array: ...


@dataclass(frozen=True)
class Point:
    """What one value of an index's search setting gives.  None stands for the default."""

    setting: float | None
    recall: float
    worst_tenth: float
    micros: float
    p99_micros: float

    @classmethod
    def of(cls, setting: float | None, recalls: Array, micros: Array) -> "Point":
        figures = (recalls.mean(), worst_tenth(recalls), micros.mean(), np.percentile(micros, 99))
        return cls(setting, *(round(float(figure), 6) for figure in figures))


def worst_tenth(recalls: Array) -> float:
    return float(np.sort(recalls)[: math.ceil(len(recalls) / 10)].mean())


def recalls(data: Answered, answers: Sequence[Sequence[int]]) -> Array:
    """Each query's recall@K.  A row as near as the K-th true neighbour is a hit."""
    hits = []
    for query, ids in enumerate(answers):
        limit = data.distances(query, data.truth[query]).max()
        found = data.distances(query, np.unique(np.array(ids[:K], np.int64)))
        hits.append(np.count_nonzero(found <= limit + TIE_TOLERANCE * abs(limit)))
    return np.array(hits) / K


def frontier(points: Sequence[Point]) -> list[Point]:
    """The points that no faster one equals in recall, fastest first."""
    kept: list[Point] = []
    for point in sorted(points, key=lambda p: p.micros):
        if not kept or point.recall > kept[-1].recall:
            kept.append(point)
    return kept


def micros_at(curve: Sequence[Point], recall: float) -> float | None:
    """The query time at a recall, or None if the curve does not reach it.

    Time is close to a power of the miss rate, so the two settings around the recall are
    interpolated on logarithmic scales.  Nothing is extrapolated: if even the fastest setting
    gives more recall than was asked, its time stands.
    """
    above = min((p for p in curve if p.recall >= recall), key=lambda p: p.micros, default=None)
    if above is None:
        return None
    below = max((p for p in curve if p.micros < above.micros), key=lambda p: p.recall, default=None)
    if below is None:
        return above.micros
    misses = [-math.log(max(1 - r, LEAST_MISS_RATE)) for r in (recall, below.recall, above.recall)]
    return math.exp(np.interp(misses[0], misses[1:], np.log([below.micros, above.micros])))
