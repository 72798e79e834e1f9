"""What an index costs: its build, its memory, its size, a restart, inserts and VACUUM."""

import time
from collections.abc import Callable
from dataclasses import replace

from bench import host, restarts
from bench.common import BenchError, Unavailable
from bench.context import Context
from bench.report import Figure, faster, rate, share, under
from bench.server import MB
from bench.stand import LABELS, Stand, tuples
from bench.table import FORCE_INDEX, Table

INSERTED_ROWS = 20_000
DELETE_EVERY = 10


def build(context: Context, stand: Stand) -> None:
    own, peer = _both(context, lambda index: stand.build(index).fast, "s")
    stand.section.judge("CREATE INDEX, until the first fast query", faster(20), own, peer)
    if own and context.has_gpu:
        own = Figure(stand.build("flash").prewarmed, "s")
        stand.section.judge("the same, until it is on the GPU", faster(None), own, peer)


def restart(context: Context, stand: Stand) -> None:
    if "flash" not in context.options.indexes:
        raise Unavailable("flash was not run")
    peer = stand.indexed("hnsw") if "hnsw" in context.options.indexes else None
    for event in restarts.EVENTS:
        own = restarts.first_queries(stand.indexed("flash"), event)
        other = restarts.first_queries(peer, event) if peer else None
        restarts.judge(stand.section, event, own, other)


def memory(context: Context, stand: Stand) -> None:
    def megabytes(index: str) -> float:
        table = stand.indexed(index)
        with stand.server.connect() as fresh, fresh.settings(FORCE_INDEX):
            search = replace(table, session=fresh).search
            return host.peak_private_bytes(fresh.value("pg_backend_pid()"), search) / MB

    figures = _both(context, megabytes, "MB")
    stand.section.judge("private memory of a querying backend", under(32, "MB"), *figures)


def size(context: Context, stand: Stand) -> None:
    pages, hnsw = _both(context, lambda index: stand.indexed(index).index_bytes() / MB, "MB")
    whole = None
    if pages:
        info = _flash_info(stand, stand.indexed("flash"))
        whole = Figure(pages.value + info["image_bytes"] / MB, "MB")
    stand.section.judge("size of the pages", share(0.3), pages, hnsw)
    stand.section.judge("size of the pages and the image", share(1), whole, hnsw)


def inserts(context: Context, stand: Stand) -> None:
    """Insert rows that the index does not hold: HNSW takes a short cut for a duplicate.

    flash and IVFFlat are built anew without the last rows, and then given them.  HNSW is too
    slow to build twice, so it is given the queries.
    """
    base, indexes = stand.data.base, context.options.indexes
    count = min(INSERTED_ROWS, len(base) // 10)
    first = len(base) - count
    rates: dict[str, Figure] = {}

    if "hnsw" in indexes:
        table = stand.indexed("hnsw")
        arrivals = tuples(table, stand.data.queries, len(base))
        rates["hnsw"] = Figure(table.insert(arrivals), "rows/s", LABELS["hnsw"])
        if "vacuum" not in context.options.parts:  # which comes next, and discards it
            stand.discard("hnsw")
    for index in (index for index in ("ivfflat", "flash") if index in indexes):
        table = stand.new_table(index, f"{index}_growing")
        table.load(tuples(table, base[:first]))
        table.create_index(stand.method(index, first))
        if index == "flash":
            table.prewarm()
        arrivals = tuples(table, base[first:], first)
        rates[index] = Figure(table.insert(arrivals), "rows/s", LABELS[index])
        if index == "flash":
            _flash_info(stand, table)
        table.drop()

    flash, judge = rates.get("flash"), stand.section.judge
    judge("single-row inserts", rate(50), flash, rates.get("hnsw"))
    judge("single-row inserts", rate(1), flash, rates.get("ivfflat"))


def vacuum(context: Context, stand: Stand) -> None:
    """HNSW may need most of an hour, so it can be stopped.  The ratio is then a lower bound."""
    limits = {"flash": 0, "hnsw": context.options.vacuum_seconds}
    figures: dict[str, Figure] = {}

    for index in (index for index in limits if index in context.options.indexes):
        try:
            seconds = _vacuum(stand.indexed(index), len(stand.data.base), limits[index])
        finally:
            stand.discard(index)
        if seconds is None:
            figures[index] = Figure(limits[index], "s", f"{LABELS[index]}, stopped unfinished")
        else:
            figures[index] = Figure(seconds, "s", "" if index == "flash" else LABELS[index])

    measure = "VACUUM after deleting a tenth of the rows"
    stand.section.judge(measure, faster(50), figures.get("flash"), figures.get("hnsw"))


def _vacuum(table: Table, rows: int, limit: int) -> float | None:
    """Return the seconds that VACUUM took, or None if it reached the limit.  0 sets no limit."""
    session = table.session
    session.execute(f"DELETE FROM {table.name} WHERE id < {rows} AND id % {DELETE_EVERY} = 0")
    session.execute("CHECKPOINT")
    started = time.perf_counter()
    try:
        with session.settings({"statement_timeout": f"{limit}s"}):
            session.execute(f"VACUUM (INDEX_CLEANUP ON) {table.name}")
    except BenchError as error:
        if "statement timeout" in str(error):
            return None
        raise
    seconds = time.perf_counter() - started

    live = session.value(f"(SELECT count(*) FROM {table.name})")
    kept = session.value(f"(SELECT reltuples FROM pg_class WHERE relname = '{table.index}')")
    if kept > live * (1 + 1e-6):  # reltuples is a real
        raise BenchError(f"VACUUM left {kept:,} rows in {table.index}, for {live:,} in the table")
    return seconds


def _both(
    context: Context, measure: Callable[[str], float], unit: str
) -> tuple[Figure | None, Figure | None]:
    flash, hnsw = (
        Figure(measure(index), unit, label) if index in context.options.indexes else None
        for index, label in (("flash", ""), ("hnsw", LABELS["hnsw"]))
    )
    return flash, hnsw


def _flash_info(stand: Stand, table: Table) -> dict[str, int]:
    info = table.session.rows(f"SELECT * FROM flash_info('{table.index}')")[0]
    stand.section.raw[f"{table.name}.info"] = info
    return info
