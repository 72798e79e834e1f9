"""Rows and queries that are sure to have near rows, because they are edited copies."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench.common import Array, BenchError
from bench.data.sparse import SparseRows, SparseSet, counted, joined
from bench.data.store import SEED, Store

VOCABULARY = 100_000  # of the similar groups


def near_duplicates(
    data: SparseSet, rows: int, count: int, similarity: float
) -> tuple[SparseSet, Array]:
    """The data set with `count` edited copies of its first `rows` rows as queries, and their ids.

    Some of a row's trigrams are replaced by as many from a held-out row.  Their number is uniform,
    from one to the most that keeps the Jaccard similarity.  A copy that is less similar than that
    by the data set's own metric is left out.
    """
    random = np.random.RandomState(SEED)
    copies: list[SparseRows] = []
    originals: list[int] = []
    for original in random.permutation(rows):
        donor = random.randint(len(data.queries))
        row, other = data.base.rows(original, original + 1), data.queries.rows(donor, donor + 1)
        foreign = np.flatnonzero(~np.isin(other.indices, row.indices))
        most = min(len(foreign), int(len(row.indices) * (1 - similarity) / (1 + similarity)))
        if most == 0:
            continue

        replaced = random.randint(1, most + 1)
        kept = random.permutation(len(row.indices))[replaced:]
        added = random.permutation(foreign)[:replaced]
        indices = np.concatenate([row.indices[kept], other.indices[added]])
        counts = np.concatenate([row.weights[kept], other.weights[added]])
        order = np.argsort(indices)
        copy = SparseRows(np.array([0, len(indices)]), indices[order], counts[order])
        if replace(data, queries=copy).distances(0, np.array([original]))[0] <= 1 - similarity:
            copies.append(copy)
            originals.append(original)
        if len(copies) == count:
            return replace(data, queries=joined(copies)), np.array(originals)
    raise BenchError(f"{rows:,} rows are too few for {count:,} near-duplicates")


def quotations(
    documents: Sequence[bytes], count: int, length: int, least_bytes: int, changed: int
) -> tuple[list[bytes], Array]:
    """Runs of `length` bytes from the first long documents, and the numbers of those documents.

    In each run, `changed` bytes are replaced by random letters.
    """
    origins = np.flatnonzero([len(text) >= least_bytes for text in documents])[:count]
    if len(origins) < count:
        raise BenchError(f"{len(origins):,} long documents are too few for {count:,} quotations")
    random, runs = np.random.RandomState(SEED), []
    for text in (documents[i] for i in origins):
        run = np.frombuffer(text, np.uint8, length, random.randint(len(text) - length + 1)).copy()
        run[random.permutation(length)[:changed]] = random.randint(ord("a"), ord("z") + 1, changed)
        runs.append(run.tobytes())
    return runs, origins


def similar_groups(store: Store, rows: int, size: int, group: int, kept: int) -> SparseSet:
    """Sets of `size` random elements, in groups of `group` rows, in a random order.

    Each group has a set of its own.  A row keeps `kept` of its elements, and draws the others anew.
    """
    random = np.random.RandomState(SEED)
    centres = random.randint(VOCABULARY, size=(-(-rows // group), size))
    elements = centres[random.permutation(rows) // group]
    drawn = random.rand(rows, size).argsort(axis=1) >= kept
    elements[drawn] = random.randint(VOCABULARY, size=np.count_nonzero(drawn))
    base = counted(np.repeat(np.arange(rows), size), elements.ravel(), rows)
    return SparseSet("groups", "jaccard", base, base.rows(0, 0), store)
