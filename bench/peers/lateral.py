"""The kNN join in pgvector: LATERAL over an HNSW index.

PostgreSQL does not run a subquery with LIMIT in parallel workers, so to use all cores, a
connection for each takes a share of the queries.
"""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from bench import recall
from bench.common import BenchError, K, say
from bench.context import Context
from bench.recall import Answered, Point
from bench.session import Session
from bench.sweep import SWEEPS
from bench.table import FORCE_INDEX, OPERATORS, Table

QUERIES_FOR_A_CONNECTION = 600


def curve(
    context: Context, table: Table, known: Answered, level: float, *, own: bool, connections: int
) -> list[Point]:
    """The two settings around a recall, each with the join's time a query.

    `known` answers the first queries.  With `own`, query i is row i, and is not its own neighbour.
    """
    count = table.session.value(f"(SELECT count(*) FROM {table.queries})")
    count = min(count, connections * QUERIES_FOR_A_CONNECTION)
    nearest = (
        f"SELECT id FROM {table.name} {'WHERE id <> q.id' if own else ''}"
        f" ORDER BY v {OPERATORS[table.metric]} q.v LIMIT {K}"
    )
    listing = (
        f"SELECT q.id, ARRAY({nearest}) FROM {table.queries} q WHERE q.id < {len(known.truth)}"
    )
    join = f"SELECT count(*) FROM {table.queries} q, LATERAL ({nearest}) n WHERE q.id < {count}"

    with ExitStack() as stack:
        sessions = [stack.enter_context(table.server.connect()) for _ in range(context.cores)]
        tried = []
        for setting in SWEEPS["hnsw"].values:
            answers = _lists(_shared(table, sessions, setting, listing)[0])
            tried.append((setting, recall.recalls(known, answers)))
            if tried[-1][1].mean() >= level:
                break

        points, timed = [], sessions[:connections]
        for setting, recalls in tried[-2:]:
            passes = range(context.options.passes)
            seconds = min(_shared(table, timed, setting, join)[1] for _ in passes)
            points.append(Point.of(setting, recalls, np.array([1e6 * seconds / count])))
            say(f"  HNSW at {setting}: recall {recalls.mean():.4f}, {seconds:.3f} s")
        return points


def _lists(replies: Sequence[str]) -> list[list[int]]:
    found = dict(line.split("|") for line in "\n".join(replies).split())
    return [[int(i) for i in found[str(q)].strip("{}").split(",") if i] for q in range(len(found))]


def _shared(
    table: Table, sessions: Sequence[Session], ef: float, query: str
) -> tuple[list[str], float]:
    """Run a query that ends in a condition on q, a share in each session, and time it."""
    settings = {**FORCE_INDEX, "max_parallel_workers_per_gather": 0, "hnsw.ef_search": ef}
    shares = [f"{query} AND q.id % {len(sessions)} = {i}" for i in range(len(sessions))]
    for session in sessions:
        session.execute(";".join(f"SET {name} = {value}" for name, value in settings.items()))
    plan = sessions[0].execute(f"EXPLAIN (COSTS OFF) {shares[0]}")
    if table.index not in plan:
        raise BenchError(f"the join does not use HNSW:\n{plan}")
    with ThreadPoolExecutor(len(sessions)) as pool:
        started = time.perf_counter()
        replies = list(pool.map(Session.execute, sessions, shares))
        return replies, time.perf_counter() - started
