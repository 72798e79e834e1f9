"""The kNN join in pgvector: LATERAL over an HNSW index.

PostgreSQL does not run a subquery with LIMIT in parallel workers, so a connection for each core
takes a share of the queries.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from bench import recall
from bench.common import BenchError, K, Vectors, say
from bench.context import Context
from bench.copyformat import dense_tuples
from bench.data.vectors import DenseSet
from bench.recall import Answered, Point
from bench.session import Session
from bench.suites.dense import HNSW_BYTES_PER_ROW, SWEEPS
from bench.table import FORCE_INDEX, OPERATORS, Table


def curve(
    context: Context, data: DenseSet, queries: Vectors, known: Answered, level: float, own: bool
) -> tuple[list[Point], float]:
    """The two settings around a recall, each with the join's time a query; and the build's seconds.

    `known` answers the first queries.  With `own`, query i is row i, and is not its own neighbour.
    """
    data_bytes = data.base.nbytes + HNSW_BYTES_PER_ROW * len(data.base)
    with context.cluster(f"{data.name}-hnsw", data_bytes, ["vector"]) as (server, session):
        column_type = f"vector({data.base.shape[1]})"
        table = Table(server, session, "items", column_type, data.metric)
        table.create(dense_tuples(queries, column_type), workers=context.cores - 1)
        table.load(dense_tuples(data.base, column_type))
        say(f"  building HNSW on {len(data.base):,} rows")
        built = table.create_index(f"hnsw (v vector_{data.metric}_ops)")
        say(f"  built HNSW in {built:.1f} s")

        nearest = (
            f"SELECT id FROM items {'WHERE id <> q.id' if own else ''}"
            f" ORDER BY v {OPERATORS[data.metric]} q.v LIMIT {K}"
        )
        with ExitStack() as stack:
            sessions = [stack.enter_context(server.connect()) for _ in range(context.cores)]
            tried = []
            for setting in SWEEPS["hnsw"][1]:
                answers = _answers(sessions, setting, nearest, len(known.truth))
                tried.append((setting, recall.recalls(known, answers)))
                if tried[-1][1].mean() >= level:
                    break

            points = []
            for setting, recalls in tried[-2:]:
                passes = range(context.options.passes)
                seconds = min(_join_seconds(sessions, setting, nearest) for _ in passes)
                points.append(Point.of(setting, recalls, np.array([1e6 * seconds / len(queries)])))
                say(f"  HNSW at {setting}: recall {recalls.mean():.4f}, {seconds:.3f} s")
            return points, built


def _answers(sessions: Sequence[Session], ef: float, nearest: str, count: int) -> list[list[int]]:
    query = f"SELECT q.id, ARRAY({nearest}) FROM items_queries q WHERE q.id < {count}"
    lines = "\n".join(_shared(sessions, ef, query)[0]).split()
    found = dict(line.split("|") for line in lines)
    return [[int(i) for i in found[str(q)].strip("{}").split(",") if i] for q in range(count)]


def _join_seconds(sessions: Sequence[Session], ef: float, nearest: str) -> float:
    query = f"SELECT count(*) FROM items_queries q, LATERAL ({nearest}) n WHERE true"
    return _shared(sessions, ef, query)[1]


def _shared(sessions: Sequence[Session], ef: float, query: str) -> tuple[list[str], float]:
    """Run a query that ends in a condition on q, a share in each session, and time it."""
    settings = {**FORCE_INDEX, "max_parallel_workers_per_gather": 0, "hnsw.ef_search": ef}
    shares = [f"{query} AND q.id % {len(sessions)} = {i}" for i in range(len(sessions))]
    for session in sessions:
        session.execute(";".join(f"SET {name} = {value}" for name, value in settings.items()))
    plan = sessions[0].execute(f"EXPLAIN (COSTS OFF) {shares[0]}")
    if "Index Scan using items_index " not in plan:
        raise BenchError(f"the join does not use HNSW:\n{plan}")
    with ThreadPoolExecutor(len(sessions)) as pool:
        started = time.perf_counter()
        replies = list(pool.map(Session.execute, sessions, shares))
        return replies, time.perf_counter() - started
