"""Filter columns for a data set.  Each numbers the rows from 0, so `column < n` keeps n of them."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bench.common import Array, K
from bench.data import exact
from bench.data.sparse import SparseSet, joined
from bench.data.store import SEED
from bench.data.vectors import DenseSet

DataSet = DenseSet | SparseSet

DOCUMENT_BITS = 24


@dataclass(frozen=True)
class Filtered:
    """Queries with their exact answers among some of the rows."""

    data: DataSet
    truth: Array

    def distances(self, query: int, ids: Array) -> Array:
        return self.data.distances(query, ids)


@dataclass(frozen=True)
class Column:
    """A filter column, and the queries that are asked with it."""

    data: DataSet
    labels: Array  # of each row
    matrix: Array  # queries × rows, in the order of the distances

    def keeping(self, count: int) -> Filtered:
        kept = np.flatnonzero(self.labels < count)
        return Filtered(self.data, kept[np.argpartition(self.matrix[:, kept], K - 1)[:, :K]])

    def passed_over(self, count: int) -> float:
        """The share of all rows that are nearer than the nearest kept one, as a mean of queries."""
        nearest = self.matrix[:, self.labels < count].min(axis=1, keepdims=True)
        return float((self.matrix < nearest).mean())


def at_random(data: DataSet, queries: int) -> Column:
    asked = _with_queries(data, np.arange(min(queries, len(data.queries))))
    return Column(asked, np.random.RandomState(SEED).permutation(len(data.base)), _matrix(asked))


def far_away(data: DataSet, queries: int) -> Column:
    """Ask the queries nearest to the first, and keep the rows that none of them ranks high."""
    held_out = replace(data, base=data.queries)  # type: ignore[arg-type]
    among = _with_queries(held_out, np.arange(1)).distances(0, np.arange(len(data.queries)))
    asked = _with_queries(data, np.argsort(among, kind="stable")[:queries])
    matrix = _matrix(asked)
    with ThreadPoolExecutor() as pool:
        best_rank = reduce(np.minimum, pool.map(_ranks, matrix))
    return Column(asked, _ranks(-best_rank), matrix)


def near_by(far: Column) -> Column:
    """Ask the same queries, and keep the rows that one of them ranks high."""
    return replace(far, labels=len(far.labels) - 1 - far.labels)


def documents(data: DenseSet, size: int) -> Array:
    """A document for each row.  Its `size` rows are alike, since they sort together by a hash."""
    planes = np.random.RandomState(SEED).randn(data.base.shape[1], DOCUMENT_BITS)
    heights = data.base @ planes.astype(np.float32)
    hashes = (heights > heights.mean(axis=0)) @ (1 << np.arange(DOCUMENT_BITS))
    return _ranks(hashes) // size


def _ranks(values: Array) -> Array:
    ranks = np.empty(len(values), np.int64)
    ranks[np.argsort(values, kind="stable")] = np.arange(len(values))
    return ranks


def _matrix(data: DataSet) -> Array:
    if isinstance(data, DenseSet):
        return np.hstack(list(exact.tiles(data.base, data.queries, data.metric)))
    return data.cached("distances", lambda: np.hstack(list(data.tiles())))


def _with_queries(data: DataSet, ids: Array) -> DataSet:
    if isinstance(data, DenseSet):
        return replace(data, queries=data.queries[ids])
    return replace(data, queries=joined([data.queries.rows(i, i + 1) for i in ids]))
