"""Queries on a table that changes, beside the same queries on a fresh and idle index."""

import argparse
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from statistics import median

import numpy as np

from bench import recall, stand
from bench.common import Array, K, Vectors, say
from bench.context import Context, Work, duration, positive
from bench.data import exact
from bench.data.store import SEED
from bench.data.vectors import DenseSet
from bench.report import NO_TARGET, Figure, at_least, growth, rate, share
from bench.search import Pass
from bench.stand import COPY_BYTES, Stand, tuples
from bench.table import FORCE_INDEX, Table

DEFAULT_RECALL = 0.95
UPDATE_EVERY = 10
TURNS = 3  # that each of two sides takes
REPLACED_SHARE = 0.2  # of the table, in the parts "steady" and "sliding"
COMMITS_A_SECOND = 50
VACUUMS = 4
SCORED_PASSES = 3
AXIS_SAMPLE = 10_000
IDLE_SECONDS = 2
INSERTED_ROWS = 20_000  # in each turn
QUERY_EVERY = 100
LOADED_ROWS = 200_000


@dataclass(frozen=True)
class Window:
    """The rows with some consecutive ids, and their exact answers."""

    data: DenseSet
    truth: Array

    @classmethod
    def of(cls, data: DenseSet, ids: range) -> "Window":
        rows, device = data.base[ids.start : ids.stop], data.store.torch_device
        return cls(data, ids.start + exact.nearest(rows, data.queries, data.metric, K, device))

    def distances(self, query: int, ids: Array) -> Array:
        return self.data.distances(query, ids)


def updates(context: Context, trial: Stand) -> None:
    """The updated rows get new ids and keep their vectors, so both tables have the same answers."""
    fresh, rows = trial.indexed("flash"), len(trial.data.base)

    def compare(when: str) -> None:
        turns = [(table.search(), fresh.search()) for _ in range(TURNS)]
        own, peer = (min(turn[side].micros.mean() for turn in turns) for side in (0, 1))
        figures = Figure(own, "µs", _state(table)), Figure(peer, "µs", "a fresh index")
        trial.section.judge(f"query time {when}", growth(1.2), *figures)
        found = recall.recalls(trial.data, [[i % rows for i in ids] for ids in turns[0][0].ids])
        trial.section.judge("its recall@10", at_least(DEFAULT_RECALL), Figure(found.mean()), None)

    with _indexed(trial, trial.data.base) as table, fresh.session.settings(FORCE_INDEX):
        table.search()
        table.session.execute(
            f"UPDATE {table.name} SET id = id + {rows} WHERE id % {UPDATE_EVERY} = 0;"
            f"VACUUM {table.name}"
        )
        started = time.perf_counter()
        compare("right after a tenth of the rows were updated and vacuumed")

        deadline = started + context.options.settle_seconds
        while _statistics(table)["segments"] > 1 and time.perf_counter() < deadline:
            table.search()
        waited = Figure(time.perf_counter() - started, "s", _state(table))
        trial.section.judge("one client's queries, until it has settled", NO_TARGET, waited, None)
        compare("after that")


def steady(context: Context, trial: Stand) -> None:
    """The new rows lie ever farther along the principal axis.  Those deleted lie anywhere."""
    rows = _along_axis(trial.data.base)
    np.random.RandomState(SEED).shuffle(rows[: _kept(rows)])
    _replace_rows(context, trial, replace(trial.data, base=rows), "scattered deletes")


def sliding(context: Context, trial: Stand) -> None:
    """The table slides along that axis, so some queries lose all the rows that were near them."""
    data = replace(trial.data, base=_along_axis(trial.data.base))
    _replace_rows(context, trial, data, "a region deleted")


def _kept(rows: Vectors) -> int:
    return round(len(rows) / (1 + REPLACED_SHARE))


def _replace_rows(context: Context, trial: Stand, data: DenseSet, label: str) -> None:
    kept = _kept(data.base)
    clients = context.options.clients or max(1, context.cores // 4)

    with _indexed(trial, data.base[:kept]) as table:
        arrivals = table.asking("arrivals", tuples(table, data.base[kept:], kept)).queries
        write = partial(_slide, table, arrivals, kept, len(data.base) - kept)
        pause = partial(time.sleep, IDLE_SECONDS)

        before, _ = _read_during(table, clients, pause)
        passes, seconds = _read_during(table, clients, partial(write, context.options.seconds))
        state = _state(table)
        rebuild = table.session.seconds(f"REINDEX INDEX {table.index}")
        table.prewarm()
        after, _ = _read_during(table, clients, pause)
        table.session.execute(f"DROP TABLE {arrivals}")

    judge, micros = trial.section.judge, _micros(passes)
    replaced = Figure((len(data.base) - kept) / seconds, "rows/s", f"in the end {state}")
    judge(f"steady inserts with drift, and {label}", NO_TARGET, replaced, None)
    for name, percent, target in (("median", 50, rate(None)), ("p99", 99, growth(3))):
        idle = min(float(np.percentile(_micros(one), percent)) for one in (before, after))
        figures = Figure(float(np.percentile(micros, percent)), "µs"), Figure(idle, "µs", "idle")
        judge(f"{name} of the queries meanwhile, clients: {clients}", target, *figures)
    longest = Figure(micros.max() / 1e3, "ms"), Figure(rebuild * 1e3, "ms", "REINDEX")
    judge("the longest of them", share(0.1), *longest)

    passes.sort(key=lambda one: one[0])
    scored = [passes[(len(passes) - 1) * (i + 1) // SCORED_PASSES] for i in range(SCORED_PASSES)]
    least = min(
        recall.recalls(Window.of(data, range(first, first + kept)), one.ids).mean()
        for first, one in scored
    )
    judge("their recall@10, in the worst pass", at_least(DEFAULT_RECALL), Figure(least), None)


def inserts(context: Context, trial: Stand) -> None:
    """Single-row inserts take turns with and without queries."""
    base = trial.data.base
    count = min(INSERTED_ROWS, len(base) // 10 // TURNS)
    first = len(base) - 2 * TURNS * count
    alone, mixed = [], []

    with _indexed(trial, base[:first]) as table:
        query_seconds = table.search(context.options.passes).micros.mean() / 1e6
        for start in range(first, len(base), 2 * count):
            middle = start + count
            alone.append(table.insert(tuples(table, base[start:middle], start)))
            arrivals = tuples(table, base[middle : middle + count], middle)
            mixed.append(table.insert(arrivals, QUERY_EVERY))
        table.session.execute(f"DROP TABLE {table.name}_arrivals")

    own, judge = Figure(median(mixed), "rows/s"), trial.section.judge
    peer = Figure(median(alone), "rows/s", "no queries")
    judge("single-row inserts, a query after every hundredth", rate(0.5), own, peer)
    bound = 1 / (1 / peer.value + query_seconds / QUERY_EVERY)
    judge("the same", rate(None), own, Figure(bound, "rows/s", "if queries took their idle time"))


def load(context: Context, trial: Stand) -> None:
    """One connection copies rows into a table that has its index, with and without workers."""
    rows = trial.data.base[:LOADED_ROWS]

    def measure(label: str) -> tuple[Figure, Figure]:
        with _indexed(trial, rows[:0]) as table:
            source = table.asking("arrivals", tuples(table, rows)).queries
            seconds = table.session.seconds(f"INSERT INTO {table.name} TABLE {source}")
            table.session.execute(f"DROP TABLE {source}")
            time.sleep(1)
            state, micros = _state(table), table.search(which=range(1)).micros[0]
        return Figure(len(rows) / seconds, "rows/s", label), Figure(micros / 1e3, "ms", state)

    own = measure("")
    reload = "SELECT pg_reload_conf()"
    trial.session.execute(f"LOAD 'flash'; ALTER SYSTEM SET flash.max_workers = 0; {reload}")
    try:
        peer = measure("no workers")
    finally:
        trial.session.execute(f"ALTER SYSTEM RESET flash.max_workers; {reload}")
    trial.section.judge("a load by one statement", rate(0.9), own[0], peer[0])
    trial.section.judge("the first query, a second later", rate(None), own[1], peer[1])


PARTS: dict[str, Callable[[Context, Stand], None]] = {
    "updates": updates,
    "steady": steady,
    "sliding": sliding,
    "inserts": inserts,
    "load": load,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", default="sentences", help="default: %(default)s")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="only these, in this order")
    add("--seconds", type=duration, default=20, help="spread the steady changes over so long")
    add("--settle-seconds", type=duration, default=30, help="wait so long for a single segment")
    add("--clients", type=positive, help="that query meanwhile (default: one for every 4 cores)")


def set_up(context: Context) -> list[Work]:
    trial = _stand(context)
    if "updates" in context.options.parts:
        return trial.set_up(["flash"])
    return [partial(context.start_device, trial.server)]


def run(context: Context) -> None:
    context.together(set_up(context))
    trial = _stand(context)
    for part in context.options.parts:
        say(f"{trial.data.name}: {part}")
        with context.attempt(trial.section.name, part):
            PARTS[part](context, trial)


def _stand(context: Context) -> Stand:
    return stand.of(context, stand.data_set(context, context.options.set))


@contextmanager
def _indexed(trial: Stand, rows: Vectors) -> Iterator[Table]:
    """A new table of these rows.  It has a B-tree on the ids, so that changing one is not HOT."""
    table, step = (
        trial.new_table("flash", "flash_changing"),
        COPY_BYTES // trial.data.base[0].nbytes,
    )
    try:
        shares = (tuples(table, rows[i : i + step], i) for i in range(0, len(rows), step))
        table.load_together(shares, trial.context.cores)
        table.session.execute(f"CREATE INDEX ON {table.name} (id)")
        table.create_index(trial.method("flash", len(rows)))
        table.prewarm()
        with table.session.settings(FORCE_INDEX):
            yield table
    finally:
        table.drop()


def _statistics(table: Table) -> dict[str, int]:
    query = f"SELECT * FROM flash_stat_indexes WHERE indexrelname = '{table.index}'"
    return table.session.rows(query)[0]


def _state(table: Table) -> str:
    found = _statistics(table)
    return f"segments: {found['segments']}, beyond them: {found['unfolded_bytes'] // 1024:,} kB"


def _along_axis(rows: Vectors) -> Vectors:
    sample = rows[:AXIS_SAMPLE] - rows[:AXIS_SAMPLE].mean(axis=0)
    axis = np.linalg.eigh(sample.T @ sample).eigenvectors[:, -1]
    return rows[np.argsort(rows @ axis)]


def _slide(table: Table, arrivals: str, kept: int, count: int, seconds: float) -> None:
    """Insert so many rows and delete the oldest, at an even pace, with a VACUUM now and then."""
    commits = max(VACUUMS, round(seconds * COMMITS_A_SECOND))
    started, vacuums = time.perf_counter(), []

    with table.server.connect() as cleaner, ThreadPoolExecutor(1) as pool:
        for commit in range(1, commits + 1):
            first, end = (count * done // commits for done in (commit - 1, commit))
            table.session.execute(f"""
                WITH old AS (DELETE FROM {table.name} WHERE id >= {first} AND id < {end})
                INSERT INTO {table.name}
                SELECT * FROM {arrivals} WHERE id >= {kept + first} AND id < {kept + end}""")
            if commit % (commits // VACUUMS) == commits // VACUUMS // 2:
                vacuums.append(pool.submit(cleaner.execute, f"VACUUM {table.name}"))
            time.sleep(max(0, started + seconds * commit / commits - time.perf_counter()))
        for vacuum in vacuums:
            vacuum.result()


def _read_during(
    table: Table, clients: int, work: Callable[[], None]
) -> tuple[list[tuple[int, Pass]], float]:
    """Repeat the queries while work() runs.  Each pass has one snapshot, and gives its least id."""
    done = False

    def read(reader: Table) -> list[tuple[int, Pass]]:
        passes: list[tuple[int, Pass]] = []
        with reader.session as session:
            while not (done and passes):
                session.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
                passes.append(
                    (session.value(f"(SELECT min(id) FROM {table.name})"), reader.search())
                )
                session.execute("COMMIT")
        return passes

    readers = [replace(table, session=table.server.connect()) for _ in range(clients)]
    for reader in readers:
        reader.session.execute("SET enable_seqscan = off")
        reader.search()  # maps the memory that it reads
    with ThreadPoolExecutor(clients) as pool:
        futures = [pool.submit(read, reader) for reader in readers]
        started = time.perf_counter()
        try:
            work()
        finally:
            done = True
        seconds = time.perf_counter() - started
    return [one for future in futures for one in future.result()], seconds


def _micros(passes: list[tuple[int, Pass]]) -> Array:
    return np.concatenate([one.micros for _, one in passes])
