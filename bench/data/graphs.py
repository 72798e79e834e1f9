"""Exact answers about a table's own rows: the neighbours and the near pairs of its first rows.

Every data set is shuffled, so its first rows are a uniform sample.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bench.common import Array, K
from bench.data import exact
from bench.data.sparse import SparseSet
from bench.data.vectors import DenseSet

ROUNDING = 1e-9  # far less than the gap between two Jaccard distances

Pairs = set[tuple[int, int]]


@dataclass(frozen=True)
class Graph:
    """The K nearest other rows of each query of `data`, where query i is row i."""

    data: DenseSet | SparseSet
    truth: Array

    def distances(self, query: int, ids: Array) -> Array:
        return np.where(ids == query, np.inf, self.data.distances(query, ids))


def neighbours(data: DenseSet | SparseSet, sample: int) -> Graph:
    if isinstance(data, DenseSet):
        data = replace(data, queries=data.base[:sample])
        ids = exact.nearest(data.base, data.queries, data.metric, K + 1, data.store.torch_device)
    else:
        data = replace(data, queries=data.base.rows(0, sample))
        ids = data.cached("graph", partial(exact.smallest, data.tiles(), K + 1))
    return Graph(data, np.array([found[found != row][:K] for row, found in enumerate(ids)]))


def pairs(data: SparseSet, sample: int, distance: float) -> Pairs:
    """The pairs (a, b) within a distance that have a < b and a < sample."""
    data = replace(data, queries=data.base.rows(0, sample))

    def search() -> Array:
        found, start = [], 0
        for tile in data.tiles():
            found.append(np.argwhere(tile <= distance + ROUNDING) + (0, start))
            start += tile.shape[1]
        return np.vstack(found)

    return {(a, b) for a, b in data.cached(f"within-{distance}", search).tolist() if a < b}
