"""What the rows have beside their vectors, as arrays: a tenant, a topic and a document."""

from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise

import numpy as np

from bench.common import Array, BenchError, K
from bench.data import labels
from bench.data.vectors import DenseSet

SHARES = (0.0001, 0.001, 0.01, 0.1, 0.5)

# A tenant's rows are chosen at random.  A topic's are far from all the queries.
ATTRIBUTES = {"random": "tenant", "far": "topic"}

# All values have three digits, so that none begins with another.
FIRST_VALUE = 101  # of the least share
OTHER_VALUES = range(200, 300)
ABSENT_VALUE = 999

QUERIES = 48  # the topics depend on them, so they are the same however many are asked
DOCUMENT_ROWS = 8
LEAST_ROWS = 1000


class Metadata:
    """Each placement ranks the rows.  Each share is one run of ranks, and has one value."""

    def __init__(self, data: DenseSet, asked: int = QUERIES) -> None:
        if len(data.base) < LEAST_ROWS or len(data.queries) < QUERIES:
            raise BenchError(f"this suite needs {LEAST_ROWS:,} rows and {QUERIES} queries")
        with ThreadPoolExecutor() as pool:
            random = pool.submit(labels.at_random, data, QUERIES)
            far = pool.submit(labels.far_away, data, QUERIES)
            self.documents = labels.documents(data, DOCUMENT_ROWS)
        self.data, self._asked = data, asked
        self._columns = {"random": random.result(), "far": far.result()}
        ends = accumulate((max(K, round(share * len(data.base))) for share in SHARES), initial=0)
        self.ranks = {share: range(*run) for share, run in zip(SHARES, pairwise(ends), strict=True)}

    def queries(self, placement: str) -> Array:
        return np.asarray(self._columns[placement].data.queries)[: self._asked]

    def distances(self, placement: str) -> Array:
        """Queries × rows."""
        return self._columns[placement].matrix[: self._asked]

    def values(self, placement: str) -> Array:
        """Each row's tenant or topic."""
        ranks = self._columns[placement].labels
        values: Array = OTHER_VALUES.start + ranks % len(OTHER_VALUES)
        for share, run in self.ranks.items():
            values[(ranks >= run.start) & (ranks < run.stop)] = value_of(share)
        return values

    def table(self) -> Array:
        """The columns id, doc, tenant, topic, tenant_rank and topic_rank."""
        ranks = [self._columns[placement].labels for placement in ATTRIBUTES]
        ids = np.arange(len(self.documents))
        return np.column_stack([ids, self.documents, *map(self.values, ATTRIBUTES), *ranks])


def value_of(share: float) -> int:
    return FIRST_VALUE + SHARES.index(share)
