"""Data sets of sets and of sparse vectors, and their exact search in double precision."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array  # type: ignore[import-untyped]

from bench.common import Array
from bench.data import exact
from bench.data.store import Store

DIMENSIONS = 1 << 24  # every element's number is less
SET_METRICS = ("jaccard", "containment")

# The most frequent elements are multiplied as a dense matrix in the exact search.
MOST_COMMON = 2048
COMMON_PER_ELEMENT = 4  # of a mean row


@dataclass(frozen=True)
class SparseRows:
    """Rows in CSR layout: row i has indices[indptr[i]:indptr[i + 1]], in ascending order."""

    indptr: Array
    indices: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def mean_size(self) -> float:
        return len(self.indices) / len(self)

    def arrays(self) -> list[Array]:
        return [self.indptr, self.indices, self.weights]

    def rows(self, start: int, stop: int | None) -> "SparseRows":
        indptr = self.indptr[start : None if stop is None else stop + 1]
        span = slice(indptr[0], indptr[-1])
        return SparseRows(indptr - indptr[0], self.indices[span], self.weights[span])


@dataclass(frozen=True)
class SparseSet:
    """Rows and held-out queries.  The metric says whether they are sets or vectors."""

    name: str
    metric: str
    base: SparseRows
    queries: SparseRows
    store: Store
    idf: Array | None = None  # of each element; it multiplies the weights
    keys: Array | None = None  # what the server gets for each element, if not its number
    dimensions: int = DIMENSIONS  # of the server's vectors

    @property
    def column_type(self) -> str:
        return "integer[]" if self.metric in SET_METRICS else "flash_sparse"

    @property
    def detoasted(self) -> str:
        """An expression that gives all of the column v as a flat value."""
        return "v[:]" if self.metric in SET_METRICS else f"v::flash_sparse({self.dimensions})"

    def values(self, rows: SparseRows) -> Array:
        """The value of each of the rows' elements, as the server gets it."""
        if self.metric in SET_METRICS:
            return np.ones(len(rows.indices), np.float32)
        factors = 1 if self.idf is None else self.idf[rows.indices]
        return np.asarray(rows.weights * factors, np.float32)

    @cached_property
    def stem(self) -> str:
        """A name for derived arrays, with a digest of the queries and of the rows' sizes."""
        digest = hashlib.sha256(self.base.indptr.data)
        digest.update(self.queries.indptr.data)
        digest.update(self.queries.indices.data)
        return f"{self.name}.{self.metric}-{len(self.base)}-{digest.hexdigest()[:8]}"

    def cached(self, part: str, make: Callable[[], Array]) -> Array:
        return self.store.arrays(self.stem, [part], lambda: [make()])[0]

    @cached_property
    def truth(self) -> Array:
        """The ids of each query's K nearest rows."""
        return self.cached("truth", lambda: exact.smallest(self.tiles()))

    def distances(self, query: int, ids: Array) -> Array:
        one = self.queries.rows(query, query + 1)
        weights, found = self.values(one).astype(np.float64), []
        for row in (self.base.rows(i, i + 1) for i in ids):
            values = self.values(row).astype(np.float64)
            _, left, right = np.intersect1d(one.indices, row.indices, True, return_indices=True)
            product = weights[left] @ values[right]
            found.append(self._distance(product, weights @ weights, values @ values))
        return np.array(found)

    def _distance(self, product: Array, query_square: Array, row_square: Array) -> Array:
        if self.metric == "ip":
            return -product
        if self.metric == "containment":
            return np.asarray(1 - product / query_square)
        if self.metric == "jaccard":
            return np.asarray(1 - product / (query_square + row_square - product))
        return np.asarray(1 - product / np.sqrt(query_square * row_square))

    def tiles(self) -> Iterator[Array]:
        """Distances of queries × rows.  Most products fall on a few elements; BLAS takes those."""
        frequency = np.bincount(self.queries.indices, minlength=DIMENSIONS)
        used = np.flatnonzero(frequency)
        column = np.full(DIMENSIONS, len(used), np.int32)  # the last is for elements of no query
        column[used[np.argsort(-frequency[used])]] = np.arange(len(used))
        split = min(MOST_COMMON, int(COMMON_PER_ELEMENT * self.base.mean_size), len(used))

        def matrices(rows: SparseRows) -> tuple[Array, csr_array, Array]:
            values = self.values(rows).astype(np.float64)
            squares = np.add.reduceat(values * values, rows.indptr[:-1])
            shape = (len(rows), len(used) + 1)
            matrix = csr_array((values, column[rows.indices], rows.indptr), shape=shape)
            return matrix[:, :split].toarray(), matrix[:, split:-1], squares

        query_common, query_rare, query_squares = matrices(self.queries)
        for start in range(0, len(self.base), exact.TILE_ROWS):
            common, rare, squares = matrices(self.base.rows(start, start + exact.TILE_ROWS))
            products = query_common @ common.T + (query_rare @ rare.T).toarray()
            yield self._distance(products, query_squares[:, np.newaxis], squares)


def counted(rows: Array, elements: Array, row_count: int) -> SparseRows:
    """Count the occurrences of each element in each row."""
    keys, repeats = np.unique(rows * DIMENSIONS + elements, return_counts=True)
    indptr = np.searchsorted(keys, np.arange(row_count + 1) * DIMENSIONS)
    return SparseRows(indptr, (keys % DIMENSIONS).astype(np.int32), repeats.astype(np.uint16))


def joined(parts: Sequence[SparseRows]) -> SparseRows:
    return SparseRows(
        np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.weights for part in parts]),
    )
