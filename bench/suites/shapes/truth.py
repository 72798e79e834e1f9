"""The right answers to a statement, and the recall and the order of the rows that it returned."""

from collections.abc import Sequence

import numpy as np

from bench.common import Array, BenchError, K

TOLERANCE = 1e-5  # of a cosine distance, which pgvector adds up in single precision


class Truth:
    def __init__(
        self,
        distances: Array,  # queries × ids
        *,
        kept: Array | None = None,  # whether each id passes the filter
        radii: Array | None = None,  # of each query
        limit: int | None = K,
        ordered: bool = True,  # whether the statement returns its ids nearest first
    ) -> None:
        self.distances, self.kept, self.radii, self.ordered = distances, kept, radii, ordered
        passing = slice(None) if kept is None else np.flatnonzero(kept)
        self.wanted = []  # the distances of each query's right rows
        for query, row in enumerate(distances):
            right = row[passing]
            if radii is not None:  # a row on the threshold may be left out
                right = right[right < radii[query] - TOLERANCE]
            if limit is not None and len(right) > limit:
                right = np.partition(right, limit)[:limit].copy()
            self.wanted.append(right)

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

    def passed_over(self) -> float:
        """The share of all rows that are nearer than the nearest right one, as a mean."""
        nearest = np.array([[right.min()] for right in self.wanted])
        return float((self.distances < nearest).mean())


def radii_of(distances: Array, matches: int) -> Array:
    """For each query, a threshold halfway between its last match and the next row."""
    around = [matches - 1, matches]
    return np.array([np.partition(row, around)[around].mean() for row in distances])


def least_by_group(distances: Array, groups: Array) -> Array:
    """Queries × groups, which are numbered from 0."""
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    return np.array([np.minimum.reduceat(row[order], starts) for row in distances])
