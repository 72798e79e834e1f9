"""Sparse data sets: the byte trigrams of text files, as sets and as count × IDF vectors.

`source` has a row for each file.  `pieces` cuts the same text into a million rows of one length.
"""

import bisect
import hashlib
import os
import tarfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array  # type: ignore[import-untyped]

from bench.common import Array, BenchError, K
from bench.data import exact
from bench.data.store import QUERIES, SEED, Store, hold_out

BUILT_IN = ("source", "pieces")
METRICS = ("jaccard", "cosine")
LINUX_PACKAGE = "linux-source-6.1"

DIMENSIONS = 1 << 24  # a trigram's number is its three bytes, the first most significant
HEAD_BYTES = 50_000  # read from each file; a count therefore fits in 16 bits
READ_TOGETHER = 1000
PIECES = 1_000_000
LEAST_PIECE_BYTES = 64
COMMON_TRIGRAMS = 2048  # multiplied as a dense matrix in the exact search


@dataclass(frozen=True)
class Trigrams:
    """Rows in CSR layout: row i has indices[indptr[i]:indptr[i + 1]], in ascending order."""

    indptr: Array
    indices: Array
    counts: Array

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def rows(self, start: int, stop: int | None) -> "Trigrams":
        indptr = self.indptr[start : None if stop is None else stop + 1]
        span = slice(indptr[0], indptr[-1])
        return Trigrams(indptr - indptr[0], self.indices[span], self.counts[span])


@dataclass(frozen=True)
class SparseSet:
    """Rows and held-out queries: sets under the metric jaccard, vectors under cosine."""

    name: str
    metric: str
    base: Trigrams
    queries: Trigrams
    idf: Array
    store: Store

    def values(self, rows: Trigrams) -> Array:
        """The value of each of the rows' elements, as the server gets it."""
        if self.metric == "jaccard":
            return np.ones(len(rows.indices), np.float32)
        return np.asarray(rows.counts * self.idf[rows.indices], np.float32)

    @cached_property
    def truth(self) -> Array:
        """The ids of each query's K nearest rows, cached under a digest of the row lengths."""
        digest = hashlib.sha256(self.base.indptr.data)
        digest.update(self.queries.indptr.data)
        stem = f"{self.name}.{self.metric}-{len(self.base)}-{digest.hexdigest()[:8]}"
        return self.store.arrays(stem, ["truth"], lambda: [exact.smallest(self.tiles())])[0]

    def distances(self, query: int, ids: Array) -> Array:
        one = self.queries.rows(query, query + 1)
        weights, found = self.values(one).astype(np.float64), []
        for row in (self.base.rows(i, i + 1) for i in ids):
            values = self.values(row).astype(np.float64)
            _, left, right = np.intersect1d(one.indices, row.indices, True, return_indices=True)
            product = weights[left] @ values[right]
            found.append(self._distance(product, weights @ weights, values @ values))
        return np.array(found)

    def _distance(self, product: Array, left_square: Array, right_square: Array) -> Array:
        if self.metric == "jaccard":
            return np.asarray(1 - product / (left_square + right_square - product))
        return np.asarray(1 - product / np.sqrt(left_square * right_square))

    def tiles(self) -> Iterator[Array]:
        """Distances of queries × rows.  Most products fall on a few trigrams; BLAS takes those."""
        frequency = np.bincount(self.queries.indices, minlength=DIMENSIONS)
        used = np.flatnonzero(frequency)
        column = np.full(DIMENSIONS, len(used), np.int32)  # the last is for trigrams of no query
        column[used[np.argsort(-frequency[used])]] = np.arange(len(used))
        split = min(COMMON_TRIGRAMS, len(used))

        def matrices(rows: Trigrams) -> tuple[Array, csr_array, Array]:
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


def load(
    store: Store, name: str, metric: str, *, rows: int | None = None, queries: int = QUERIES
) -> SparseSet:
    """Open a data set, cut to its first `rows` rows and `queries` queries."""
    parts = [
        f"{side}.{part}" for side in ("base", "queries") for part in ("indptr", "indices", "counts")
    ]
    arrays = store.arrays(name, [*parts, "idf"], lambda: _make(store, name))
    base, held = Trigrams(*arrays[:3]).rows(0, rows), Trigrams(*arrays[3:6]).rows(0, queries)
    if len(base) < K:
        raise BenchError(f"{name} needs at least {K} rows")
    return SparseSet(name, metric, base, held, arrays[6], store)


def trigrams(texts: Sequence[bytes]) -> Trigrams:
    starts = range(0, len(texts), READ_TOGETHER)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return joined(list(pool.map(_trigrams, (texts[i : i + READ_TOGETHER] for i in starts))))


def _trigrams(texts: Sequence[bytes]) -> Trigrams:
    """One sort serves all the texts, and NumPy lets other threads run during it."""
    octets = np.frombuffer(b"".join(texts), np.uint8).astype(np.int32)
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    numbers = octets[:-2] << 16 | octets[1:-1] << 8 | octets[2:]
    within = rows[:-2] == rows[2:]
    return counted(rows[2:][within], numbers[within], len(texts))


def counted(rows: Array, elements: Array, row_count: int) -> Trigrams:
    """Count the occurrences of each element in each row."""
    keys, repeats = np.unique(rows * DIMENSIONS + elements, return_counts=True)
    indptr = np.searchsorted(keys, np.arange(row_count + 1) * DIMENSIONS)
    return Trigrams(indptr, (keys % DIMENSIONS).astype(np.int32), repeats.astype(np.uint16))


def joined(parts: Sequence[Trigrams]) -> Trigrams:
    return Trigrams(
        np.cumsum(np.concatenate([[0], *(np.diff(part.indptr) for part in parts)])),
        np.concatenate([part.indices for part in parts]),
        np.concatenate([part.counts for part in parts]),
    )


def cut(texts: Sequence[bytes], count: int) -> list[bytes]:
    """Cut texts into at least `count` pieces of the greatest length that gives so many."""
    lengths = np.array([len(text) for text in texts])
    size = bisect.bisect_left(
        range(1, HEAD_BYTES + 1), True, key=lambda n: (lengths // n).sum() < count
    )
    if size < LEAST_PIECE_BYTES:
        raise BenchError(f"{lengths.sum():,} bytes of text are too few for {count:,} pieces")
    return [text[i : i + size] for text in texts for i in range(0, len(text) - size + 1, size)]


def files(store: Store) -> list[bytes]:
    """The first bytes of each text file, in the order of their names."""
    return [text for _, text in sorted(_heads(store)) if _is_text(text)]


def shuffled_files(store: Store) -> Iterator[bytes]:
    """The same for the given folder, in a random order.  They are read as they are needed."""
    paths = sorted(_paths(store))
    order = np.random.RandomState(SEED).permutation(len(paths))
    with ThreadPoolExecutor() as pool:
        for start in range(0, len(paths), READ_TOGETHER):
            heads = pool.map(_head, (paths[i] for i in order[start : start + READ_TOGETHER]))
            yield from (text for _, text in heads if _is_text(text))


def documents(source: SparseSet) -> list[bytes]:
    """The text of each row of `source`."""

    def make() -> list[Array]:
        texts = files(source.store)
        texts = [texts[i] for i in hold_out(len(texts))[0]]
        return [np.cumsum([0, *map(len, texts)]), np.frombuffer(b"".join(texts), np.uint8)]

    offsets, octets = source.store.arrays("source.text", ["offsets", "bytes"], make)
    texts = [octets[i:j].tobytes() for i, j in pairwise(offsets[: len(source.base) + 1])]
    if not np.array_equal(trigrams(texts[:K]).indices, source.base.rows(0, K).indices):
        raise BenchError(f"{source.store.directory}/source.* were made from different texts")
    return texts


def _make(store: Store, name: str) -> list[Array]:
    texts = files(store)
    if name == "pieces":
        texts = cut(texts, PIECES + QUERIES)
    base, held = (trigrams([texts[i] for i in ids[:PIECES]]) for ids in hold_out(len(texts)))

    frequency = np.zeros(DIMENSIONS, np.int64)
    for side in (base, held):
        np.add.at(frequency, side.indices, 1)
    idf = np.log((len(base) + len(held)) / np.maximum(frequency, 1)).astype(np.float32)
    return [base.indptr, base.indices, base.counts, held.indptr, held.indices, held.counts, idf]


def _is_text(head: bytes) -> bool:
    return len(head) >= 3 and b"\0" not in head


def _paths(store: Store) -> Iterator[Path]:
    if not store.texts or not store.texts.is_dir():
        raise BenchError(f"{store.texts} is not a folder")
    return store.texts.rglob("*")


def _head(path: Path) -> tuple[str, bytes]:
    if path.is_symlink() or not path.is_file():
        return str(path), b""
    with path.open("rb") as file:
        return str(path), file.read(HEAD_BYTES)


def _heads(store: Store) -> Iterator[tuple[str, bytes]]:
    """The name and first bytes of each file of the given folder, or else of Linux."""
    if store.texts:
        with ThreadPoolExecutor() as pool:  # a cold disk is slow one file at a time
            yield from pool.map(_head, _paths(store))
        return
    package = store.debian_package(LINUX_PACKAGE)
    with tarfile.open(package / f"usr/src/{LINUX_PACKAGE}.tar.xz") as archive:
        for member in archive:
            if member.isfile() and (content := archive.extractfile(member)):
                yield member.name, content.read(HEAD_BYTES)
