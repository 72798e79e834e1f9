"""Rows of (id integer, value) in the binary format of COPY."""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.common import Array, Vectors
from bench.data.texts import DIMENSIONS, SparseSet, Trigrams

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
INT4OID = 23
FLOAT4OID = 700
CHUNK_ROWS = 16384

# What each type's receive function reads before the values, given their number.
PREFIXES: dict[str, Callable[[int], Array]] = {
    "real[]": lambda length: np.array([1, 0, FLOAT4OID, length, 1], ">i4"),
    "vector": lambda length: np.array([length, 0], ">i2"),
    "halfvec": lambda length: np.array([length, 0], ">i2"),
}


def write(path: Path, tuples: Iterator[bytes]) -> None:
    with path.open("wb") as file:
        file.write(HEADER)
        file.writelines(tuples)
        file.write(TRAILER)
    path.chmod(0o644)


def dense_tuples(vectors: Vectors, column_type: str, first_id: int = 0) -> Iterator[bytes]:
    """Encode vectors as real[], or as pgvector's vector(n) or halfvec(n), with consecutive ids."""
    dimensions = vectors.shape[1]
    name = column_type.partition("(")[0]
    prefix = PREFIXES[name](dimensions)
    sized = [("size", ">i4")] if name == "real[]" else []
    element = np.dtype([*sized, ("value", ">f2" if name == "halfvec" else ">f4")])
    layout = np.dtype(
        [
            ("fields", ">i2"),
            ("id_size", ">i4"),
            ("id", ">i4"),
            ("size", ">i4"),
            ("prefix", prefix.dtype, len(prefix)),
            ("elements", element, (dimensions,)),
        ]
    )
    for start in range(0, len(vectors), CHUNK_ROWS):
        chunk = vectors[start : start + CHUNK_ROWS]
        tuples = np.empty(len(chunk), layout)
        tuples["fields"] = 2
        tuples["id_size"] = 4
        tuples["id"] = first_id + start + np.arange(len(chunk))
        tuples["size"] = prefix.nbytes + dimensions * element.itemsize
        tuples["prefix"] = prefix
        tuples["elements"]["value"] = chunk
        if sized:
            tuples["elements"]["size"] = 4
        yield tuples.tobytes()


def sparse_tuples(
    indptr: Array, indices: Array, values: Array | None, dimensions: int, first_id: int
) -> Iterator[bytes]:
    """Encode rows in CSR layout as flash_sparse or, if they have no values, as integer[]."""
    if values is None:
        parts = [np.column_stack([np.full_like(indices, 4), indices]).astype(">i4")]
    else:
        parts = [(indices + 1).astype(">i4"), values.astype(">f4")]
    for row, (start, stop) in enumerate(pairwise(indptr.tolist()), first_id):
        count = stop - start
        head = (1, 0, INT4OID, count, 1) if values is None else (dimensions, count)
        yield struct.pack(f">hiii{len(head)}i", 2, 4, row, 4 * len(head) + 8 * count, *head)
        yield from (part[start:stop].tobytes() for part in parts)


def trigram_tuples(data: SparseSet, rows: Trigrams) -> Iterator[bytes]:
    """Encode a data set's rows or queries in the type of its metric."""
    for i in range(0, len(rows), CHUNK_ROWS):
        chunk = rows.rows(i, i + CHUNK_ROWS)
        values = None if data.metric == "jaccard" else data.values(chunk)
        yield from sparse_tuples(chunk.indptr, chunk.indices, values, DIMENSIONS, i)


def text_tuples(texts: Iterable[bytes]) -> Iterator[bytes]:
    """Encode bytes as text with one character for each, so that shingles are runs of bytes."""
    for row, text in enumerate(texts):
        encoded = text.decode("latin-1").encode()
        yield struct.pack(">hiii", 2, 4, row, len(encoded)) + encoded
