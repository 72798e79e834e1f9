"""Queries that are sure to have a near-duplicate: edited copies of rows."""

from dataclasses import replace

import numpy as np

from bench.common import Array, BenchError
from bench.data.store import SEED
from bench.data.texts import SparseSet, Trigrams, joined


def near_duplicates(
    data: SparseSet, rows: int, count: int, similarity: float
) -> tuple[SparseSet, Array]:
    """The data set with `count` edited copies of its first `rows` rows as queries, and their ids.

    Some of a row's trigrams are replaced by as many from a held-out row.  Their number is uniform,
    from one to the most that keeps the Jaccard similarity.  A copy that is less similar than that
    by the data set's own metric is left out.
    """
    random = np.random.RandomState(SEED)
    copies: list[Trigrams] = []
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
        counts = np.concatenate([row.counts[kept], other.counts[added]])
        order = np.argsort(indices)
        copy = Trigrams(np.array([0, len(indices)]), indices[order], counts[order])
        if replace(data, queries=copy).distances(0, np.array([original]))[0] <= 1 - similarity:
            copies.append(copy)
            originals.append(original)
        if len(copies) == count:
            return replace(data, queries=joined(copies)), np.array(originals)
    raise BenchError(f"{rows:,} rows are too few for {count:,} near-duplicates")
