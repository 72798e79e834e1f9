"""The right answers to a statement, and the recall and the order of the rows that it returned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.common import Array, BenchError, K

TOLERANCE = 1e-5  # of a cosine distance, which pgvector adds up in single precision


@dataclass(frozen=True)
class Truth:
    distances: Array  # queries × ids
    kept: Array | None = None  # whether each id passes the filter
    radii: Array | None = None  # of each query
    limit: int | None = K
    ordered: bool = True  # whether the statement returns its ids nearest first

    def recall(self, query: int, ids: Sequence[int]) -> float:
        """A row as near as the last of the right ones is a hit.  A row that fails is an error."""
        found = np.unique(np.array(ids, np.int64))
        distances = self.distances[query, found]
        if self.kept is not None and not self.kept[found].all():
            raise BenchError(f"query {query} returned a row that fails the filter")
        if self.radii is not None and (distances > self.radii[query] + TOLERANCE).any():
            raise BenchError(f"query {query} returned a row beyond the threshold")
        if len(wanted := self.wanted[query]) == 0:
            return 1
        return min(1, int(np.count_nonzero(distances <= wanted.max() + TOLERANCE)) / len(wanted))

    def in_order(self, query: int, ids: Sequence[int]) -> bool:
        steps = np.diff(self.distances[query, np.array(ids, np.int64)])
        return not self.ordered or bool((steps >= -TOLERANCE).all())

    @cached_property
    def wanted(self) -> list[Array]:
        """The distances of each query's right rows.  A row on the threshold may be left out."""
        kept = slice(None) if self.kept is None else np.flatnonzero(self.kept)
        wanted = []
        for query, row in enumerate(self.distances):
            distances = row[kept]
            if self.radii is not None:
                distances = distances[distances < self.radii[query] - TOLERANCE]
            if self.limit is not None and len(distances) > self.limit:
                distances = np.partition(distances, self.limit)[: self.limit].copy()
            wanted.append(distances)
        return wanted


def radii_of(distances: Array, matches: int) -> Array:
    """For each query, a threshold halfway between its last match and the next row."""
    around = [matches - 1, matches]
    return np.array([np.partition(row, around)[around].mean() for row in distances])


def least_by_group(distances: Array, groups: Array) -> Array:
    """Queries × groups, which are numbered from 0."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.array([np.minimum.reduceat(row[order], starts) for row in distances])
