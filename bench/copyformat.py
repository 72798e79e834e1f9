"""Rows of (id integer, value) in the binary format of COPY."""

import struct
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.common import Array, Vectors
from bench.data.sparse import SparseRows, SparseSet

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
INT4OID = 23
FLOAT4OID = 700
ANY_USER_TYPE = 16384  # an array's receive function checks only the OIDs of built-in types
CHUNK_ROWS = 16384

# What each type's receive function reads before the values, given their number.
PREFIXES: dict[str, Callable[[int], Array]] = {
    "real[]": lambda length: np.array([1, 0, FLOAT4OID, length, 1], ">i4"),
    "vector": lambda length: np.array([length, 0], ">i2"),
    "halfvec": lambda length: np.array([length, 0], ">i2"),
    "bit": lambda length: np.array([length], ">i4"),
}
ELEMENTS = {"halfvec": ">f2", "bit": "u1"}
SPARSE_PREFIXES: dict[str, Callable[[int, int], tuple[int, ...]]] = {
    "integer[]": lambda _, count: (1, 0, INT4OID, count, 1),
    "flash_sparse": lambda dimensions, count: (dimensions, count),
    "sparsevec": lambda dimensions, count: (dimensions, count, 0),
}


def write(path: Path, tuples: Iterator[bytes]) -> None:
    with path.open("wb") as file:
        file.write(HEADER)
        file.writelines(tuples)
        file.write(TRAILER)
    path.chmod(0o644)


def dense_tuples(vectors: Vectors, column_type: str, first_id: int = 0) -> Iterator[bytes]:
    """Encode vectors as real[], vector(n) or halfvec(n), or their signs as bit(n).

    They get consecutive ids.
    """
    name = column_type.partition("(")[0]
    prefix = PREFIXES[name](vectors.shape[1])
    values = np.packbits(vectors > 0, axis=1) if name == "bit" else vectors
    dimensions = values.shape[1]
    sized = [("size", ">i4")] if name == "real[]" else []
    element = np.dtype([*sized, ("value", ELEMENTS.get(name, ">f4"))])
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
        chunk = values[start : start + CHUNK_ROWS]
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


def matrix_tuples(rows: Iterable[Array], first_id: int = 0) -> Iterator[bytes]:
    """Encode each matrix as a halfvec[], with consecutive ids."""
    for row, matrix in enumerate(rows, first_id):
        count, dimensions = matrix.shape
        elements = np.empty((count, 4 + dimensions), ">u2")
        elements[:, :4] = (0, 4 + 2 * dimensions, dimensions, 0)  # the size, and the prefix
        elements[:, 4:] = matrix.astype(np.float16).view(np.uint16)
        head = (1, 0, ANY_USER_TYPE, count, 1)
        yield struct.pack(">hiii5i", 2, 4, row, 20 + elements.nbytes, *head) + elements.tobytes()


def element_tuples(data: SparseSet, rows: SparseRows, column_type: str = "") -> Iterator[bytes]:
    """Encode a data set's rows or queries as its own type, or as pgvector's sparsevec."""
    name = (column_type or data.column_type).partition("(")[0]
    for first in range(0, len(rows), CHUNK_ROWS):
        chunk = rows.rows(first, first + CHUNK_ROWS)
        keys = chunk.indices if data.keys is None else data.keys[chunk.indices]
        if name == "integer[]":
            parts = [np.column_stack([np.full_like(keys, 4), keys]).astype(">i4")]
        else:
            parts = [
                (keys + (name == "flash_sparse")).astype(">i4"),
                data.values(chunk).astype(">f4"),
            ]
        for row, (start, stop) in enumerate(pairwise(chunk.indptr.tolist()), first):
            count = stop - start
            head = SPARSE_PREFIXES[name](data.dimensions, count)
            yield struct.pack(f">hiii{len(head)}i", 2, 4, row, 4 * len(head) + 8 * count, *head)
            yield from (part[start:stop].tobytes() for part in parts)


def read_sparse(content: bytes) -> tuple[SparseRows, int]:
    """Decode a file with one column of flash_sparse: its rows, indexed from 0, and their width."""
    indices, values, dimensions = [], [], 0
    start = len(HEADER)
    while start < len(content) - len(TRAILER):
        dimensions, count = struct.unpack_from(">6xii", content, start)
        middle = start + 14 + 4 * count
        indices.append(content[start + 14 : middle])
        start = middle + 4 * count
        values.append(content[middle:start])
    return SparseRows(
        np.cumsum([0, *map(len, indices)]) // 4,
        np.frombuffer(b"".join(indices), ">i4").astype(np.int32) - 1,
        np.frombuffer(b"".join(values), ">f4").astype(np.float32),
    ), dimensions


def text_tuples(texts: Iterable[str]) -> Iterator[bytes]:
    for row, text in enumerate(texts):
        encoded = text.encode()
        yield struct.pack(">hiii", 2, 4, row, len(encoded)) + encoded
