"""A dense data set in a server, with a table for each kind of index.

A table is loaded, an index built and a curve measured when first asked for, and only then.  So
parts and suites share them.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np

from bench import clients, recall
from bench.common import Array, BenchError, Vectors, say
from bench.context import Context, Work
from bench.copyformat import dense_tuples
from bench.data import vectors
from bench.data.vectors import DenseSet
from bench.recall import Point
from bench.report import Section
from bench.server import Server
from bench.session import Session
from bench.sweep import EQUAL_RECALLS, SWEEPS, least_setting
from bench.table import FORCE_INDEX, OPERATORS, Table

LABELS = {"flash": "flash", "hnsw": "HNSW", "ivfflat": "IVFFlat"}

PGVECTOR_MAX_DIMENSIONS = 2000
HNSW_BYTES_PER_ROW = 400  # beside the vector: links, tuple headers
COPY_BYTES = 16 << 20  # of vectors, in each share of a load
FIRST_QUERIES = 100  # watched for the first fast one, before flash_prewarm and again after it
FAST_FACTOR = 3  # a fast query takes at most so many times what it takes when run again
PEER_CLIENT_FACTOR = 2  # pgbench runs so much longer on a peer, which ends fewer queries


@dataclass(frozen=True)
class Start:
    """Seconds from the beginning of a build."""

    done: float  # until the statement returned
    fast: float  # until the first fast query had ended
    prewarmed: float  # until flash_prewarm had returned


def first_fast(ends: Array, cold: Array, warm: Array) -> float:
    """The end of the first query that was fast, or else of the last."""
    fast = np.flatnonzero(cold <= FAST_FACTOR * warm)
    return float(ends[fast[0] if len(fast) else -1])


def data_set(
    context: Context, name: str, metric: str | None = None, batch: bool = False
) -> DenseSet:
    limits = {"rows": context.options.rows, "queries": context.options.queries}
    limits["dimensions"] = context.options.dimensions
    load = partial(vectors.load, context.store, name, metric=metric, batch=batch, **limits)
    return context.shared.once(("data", name, metric, batch), load)


def of(context: Context, data: DenseSet, alone: bool = False) -> "Stand":
    """The stand of a data set.  One that is for flash `alone` has an unlogged table."""
    key = ("stand", data.name, len(data.base), data.metric, data.spare is None, alone)
    return context.shared.once(key, lambda: Stand(context, data, alone))


class Stand:
    def __init__(self, context: Context, data: DenseSet, alone: bool) -> None:
        self.context, self.data, self.alone = context, data, alone
        self.name = self.name_of(data)
        self.server, self.session = self._start()
        self._once = context.shared.once

    @staticmethod
    def name_of(data: DenseSet) -> str:
        return f"{data.name}, {len(data.base):,} rows, {data.metric}"

    @property
    def section(self) -> Section:
        about = (
            f"{self.data.base.shape[1]} dimensions; {len(self.data.queries):,} queries by"
            f" `{OPERATORS[self.data.metric]}`.{' The table is unlogged.' if self.alone else ''}"
        )
        return self.context.report.section(self.name, about)

    def set_up(self, indexes: list[str]) -> list[Work]:
        """The untimed work that these indexes need.  It may all be done at once."""
        loads = [partial(self.table, index) for index in indexes]
        return [*loads, lambda: self.data.truth, partial(self.context.start_device, self.server)]

    def new_table(self, index: str, name: str) -> Table:
        dimensions, column_type = self.data.base.shape[1], "real[]"
        is_bits = self.data.metric == "hamming"
        if index != "flash" and not is_bits and dimensions > PGVECTOR_MAX_DIMENSIONS:
            raise BenchError(f"pgvector indexes at most {PGVECTOR_MAX_DIMENSIONS} dimensions")
        if index != "flash" or self.context.options.pgvector:
            self._once((self, "vector"), self._install_pgvector)
            column_type = f"vector({dimensions})"
        if is_bits:
            column_type = f"bit({dimensions})"
        table = Table(self.server, self.server.connect(), name, column_type, self.data.metric)
        table.create(tuples(table, self.data.queries), self.context.cores - 1, not self.alone)
        return table

    def table(self, index: str) -> Table:
        """The table of all rows for this kind of index, which it may not have yet."""
        return self._once((self, "table", index), lambda: self._load(index))

    def indexed(self, index: str) -> Table:
        self.build(index)
        return self.table(index)

    def keyed(self) -> Table:
        """flash's table, with its index and with the primary key that names its rows."""
        table = self.indexed("flash")
        add_key = partial(table.session.execute, f"ALTER TABLE {table.name} ADD PRIMARY KEY (id)")
        self._once((self, "key", "flash"), add_key)
        return table

    def build(self, index: str) -> Start:
        return self._once((self, "build", index), lambda: self._build(index))

    def discard(self, index: str) -> None:
        """For a table that was changed: whoever needs it next gets a new one."""
        self.table(index).drop()
        for what in ("table", "build", "key"):
            self.context.shared.forget((self, what, index))

    def method(self, index: str, rows: int) -> str:
        """What follows USING.  IVFFlat gets the number of lists that pgvector's README advises."""
        metric = self.data.metric
        column = f"v {'bit' if metric == 'hamming' else 'vector'}_{metric}_ops"
        if index == "flash":
            own = "v flash_l1_ops" if metric == "l1" else "v"
            return self.context.flash_method(column if self.context.options.pgvector else own)
        method = f"{index} ({column})"
        lists = max(1, min(rows // 1000, max(1000, math.isqrt(rows))))
        return f"{method} WITH (lists = {lists})" if index == "ivfflat" else method

    def curve(self, index: str, device: str = "") -> list[Point]:
        """Recall against the time of one client's queries, in the server."""
        return self._once((self, "curve", index, device), lambda: self._sweep(index, device))

    def load(self, index: str, device: str, point: Point, count: int) -> clients.Load:
        """Run so many clients at the setting of a point."""
        settings = self.settings(index, device, point.setting)
        seconds = self.context.options.client_seconds
        seconds *= 1 if index == "flash" else PEER_CLIENT_FACTOR
        threads = max(1, self.context.cores // 2)
        load = clients.run(self.ready(index, device), settings, count, threads, seconds)
        self.section.raw[f"{index} {device} at {point.setting} clients={count}"] = {
            **asdict(load),
            **settings,
        }
        name = f"{LABELS[index]} {device}".strip()
        say(f"  {name}, clients {count}: {load.rate:,.0f}/s, p99 {load.p99_micros:,.0f} µs")
        return load

    def best(self, index: str, device: str = "") -> Point:
        """The least setting that gives the highest recall compared, or else the most it can."""
        return least_setting(self.curve(index, device), max(EQUAL_RECALLS))

    def settings(self, index: str, device: str, value: float | None) -> Mapping[str, object]:
        """Those of a search.  A value of None leaves the index's search setting at its default."""
        chosen = {"flash.device": device or None, SWEEPS[index].setting: value}
        return {**FORCE_INDEX, **{name: one for name, one in chosen.items() if one is not None}}

    def point(self, index: str, device: str, value: float | None) -> Point:
        """The recall and the time of one client's queries, on an index that is ready."""
        table, options = self.indexed(index), self.context.options
        settings = self.settings(index, device, value)
        with table.session.settings(settings):
            timed = table.search(options.passes, options.pass_seconds)
        ids = timed.ids
        if len(ids) < len(self.data.queries):
            ids = table.answers(settings, self.context.cores)
        point = Point.of(value, recall.recalls(self.data, ids), timed.micros)
        name = f"{_curve_name(index, device)} at {value or 'its default'}"
        say(f"  {name}: recall {point.recall:.4f}, {point.micros:,.0f} µs")
        return point

    def ready(self, index: str, device: str) -> Table:
        """The table with its index, whose image is on the device if one is named."""
        table = self.indexed(index)
        if device:
            with table.session.settings({"flash.device": device}):
                table.prewarm()
        return table

    def shares(self, table: Table) -> Iterator[Iterator[bytes]]:
        """All the rows, in parts for the connections of a load."""
        base = self.data.base
        step = COPY_BYTES // base[0].nbytes
        return (tuples(table, base[i : i + step], i) for i in range(0, len(base), step))

    def _start(self) -> tuple[Server, Session]:
        data = self.data
        size = data.base.nbytes // 2 if self.alone else data.base.nbytes
        size //= 8 if data.metric == "hamming" else 1
        size += 0 if self.alone else HNSW_BYTES_PER_ROW * len(data.base)
        cluster = self.context.cluster(
            f"{data.name}-{len(data.base)}-{data.metric}", size, ["flash", "pg_prewarm"]
        )
        return self.context.shared.resources.enter_context(cluster)

    def _install_pgvector(self) -> None:
        self.context.install(self.session, "vector")
        if self.context.options.pgvector:
            self.context.install(self.session, "flash_pgvector")

    def _load(self, index: str) -> Table:
        table = self.new_table(index, f"{index}_items")
        table.load_together(self.shares(table), self.context.cores)
        say(f"  loaded {self.name}, for {LABELS[index]}")
        return table

    def _build(self, index: str) -> Start:
        table, method = self.table(index), self.method(index, len(self.data.base))
        say(f"  building {LABELS[index]}")
        return self._watch(index, table, lambda: table.create_index(method))

    def _watch(self, index: str, table: Table, begin: Callable[[], object]) -> Start:
        started = time.perf_counter()
        ends, cold = [], []

        def ask(which: range) -> None:
            micros = table.search(which=which).micros
            ends.append(time.perf_counter() - started - (micros.sum() - micros.cumsum()) / 1e6)
            cold.append(micros)

        begin()
        done = time.perf_counter() - started
        with table.session.settings(FORCE_INDEX):
            ask(range(FIRST_QUERIES))
            if index == "flash":
                table.prewarm()
            prewarmed = time.perf_counter() - started
            ask(range(FIRST_QUERIES, 2 * FIRST_QUERIES))
            warm = table.search(which=range(2 * FIRST_QUERIES)).micros
        start = Start(done, first_fast(np.hstack(ends), np.hstack(cold), warm), prewarmed)
        self.section.raw[f"{index} built"] = asdict(start)
        say(f"  built {LABELS[index]} in {done:.2f} s; a fast query after {start.fast:.2f} s")
        return start

    def _sweep(self, index: str, device: str) -> list[Point]:
        self.ready(index, device)
        curve = SWEEPS[index].curve(partial(self.point, index, device), max(EQUAL_RECALLS))
        self.section.add_curve(_curve_name(index, device), curve)
        return curve


def tuples(table: Table, rows: Vectors, first_id: int = 0) -> Iterator[bytes]:
    return dense_tuples(rows, table.column_type, first_id)


def _curve_name(index: str, device: str) -> str:
    return f"flash, {device.upper()}" if device else f"pgvector, {LABELS[index]}"
