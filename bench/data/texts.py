"""Sparse data sets: the byte trigrams of text files, as sets and as count × IDF vectors.

`source` has a row for each file.  `pieces` cuts the same text into a million rows of one length.
"""

import bisect
import os
import tarfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError, K
from bench.data.sparse import DIMENSIONS, SparseRows, SparseSet, counted, joined
from bench.data.store import QUERIES, SEED, Store, hold_out

BUILT_IN = ("source", "pieces")
METRICS = ("jaccard", "cosine")
LINUX_PACKAGE = "linux-source-6.1"

HEAD_BYTES = 50_000  # read from each file; a count therefore fits in 16 bits
READ_TOGETHER = 1000
PIECES = 1_000_000
LEAST_PIECE_BYTES = 64


def load(
    store: Store, name: str, metric: str, *, rows: int | None = None, queries: int = QUERIES
) -> SparseSet:
    """Open a data set, cut to its first `rows` rows and `queries` queries."""
    parts = [
        f"{side}.{part}" for side in ("base", "queries") for part in ("indptr", "indices", "counts")
    ]
    arrays = store.arrays(name, [*parts, "idf"], lambda: _make(store, name))
    base, held = SparseRows(*arrays[:3]).rows(0, rows), SparseRows(*arrays[3:6]).rows(0, queries)
    if len(base) < K:
        raise BenchError(f"{name} needs at least {K} rows")
    return SparseSet(name, metric, base, held, store, idf=arrays[6])


def trigrams(texts: Sequence[bytes]) -> SparseRows:
    """A trigram's number is its three bytes, the first most significant."""
    starts = range(0, len(texts), READ_TOGETHER)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return joined(list(pool.map(_trigrams, (texts[i : i + READ_TOGETHER] for i in starts))))


def _trigrams(texts: Sequence[bytes]) -> SparseRows:
    """One sort serves all the texts, and NumPy lets other threads run during it."""
    octets = np.frombuffer(b"".join(texts), np.uint8).astype(np.int32)
    rows = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    numbers = octets[:-2] << 16 | octets[1:-1] << 8 | octets[2:]
    within = rows[:-2] == rows[2:]
    return counted(rows[2:][within], numbers[within], len(texts))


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
    return [*base.arrays(), *held.arrays(), idf]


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
