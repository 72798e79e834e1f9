"""More data than memory: a build, and queries beside HNSW's, with memory for part of the index."""

import argparse
import hashlib
import json
import time
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import cgroup, recall, stand
from bench.common import BenchError, Unavailable, say
from bench.context import Context, Work, duration, positive
from bench.data.vectors import DenseSet
from bench.recall import Point
from bench.report import NO_TARGET, Figure, Target, faster, growth
from bench.server import MB, Server
from bench.session import Session
from bench.stand import LABELS
from bench.suites import memory_limit
from bench.suites.memory_limit import Usage
from bench.sweep import EQUAL_RECALLS, SWEEPS, least_setting
from bench.table import FORCE_INDEX, OPERATORS, Table

PARTS = ("build", "queries")
SETTINGS = {"flash.device": "cpu", **FORCE_INDEX}
WARM_UP_SHARE = 0.25  # of the queries, which fill the cache and are not timed
LEAST_BUFFER_KB = 1024
LEAST_SHARE = 16 * MB  # with less, a backend's own memory may not fit


@dataclass(frozen=True)
class Cost:
    """Of a build, or of one query."""

    seconds: float
    usage: Usage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", default="sift", help="default: %(default)s")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="only these")
    add("--no-hnsw", action="store_true", help="leave out pgvector")
    add("--keep", type=Path, metavar="DIR", help="keep the cluster there, or use the one there")
    add("--cgroup", type=Path, metavar="DIR", help="make cgroups in this one, not in the current")
    add("--one-in", type=positive, default=4, metavar="N", help="give memory for 1/N of the index")
    add("--query-seconds", type=duration, default=10, help="end a limited pass after so long")


def set_up(_: Context) -> list[Work]:
    return []


def run(context: Context) -> None:
    options = context.options
    data = stand.data_set(context, options.set)
    if "queries" in options.parts and len(data.queries) * WARM_UP_SHARE < 1:
        raise BenchError(f"this suite needs at least {1 / WARM_UP_SHARE:.0f} queries")
    size = data.base.nbytes + stand.HNSW_BYTES_PER_ROW * len(data.base)
    with context.cluster(data.name, size, [], None, SETTINGS, options.keep) as (server, session):
        trial = Trial(context, data, server, session)
        plenty = trial.build()
        trial.choose_limit()
        if "build" in options.parts:
            with context.attempt(trial.section.name, "CREATE INDEX"):
                trial.compare_builds(plenty)
        if "queries" in options.parts:
            with context.attempt(trial.section.name, "queries"):
                trial.compare_queries()


def peer_setting(curve: list[Point], level: float) -> Point:
    """The point with the most recall that is not above `level`, or else the first."""
    below = [point for point in curve if point.recall <= level]
    return max(below, key=lambda point: point.recall, default=curve[0])


class Trial:
    def __init__(self, context: Context, data: DenseSet, server: Server, session: Session) -> None:
        self.context, self.data, self.server, self.session = context, data, server, session
        self.options = context.options
        self.section = context.report.section(
            f"{data.name}, {len(data.base):,} rows, {data.metric}",
            f"{data.base.shape[1]} dimensions; queries by `{OPERATORS[data.metric]}`, on the CPU.",
        )
        self.parent: Path | None = None  # of the server's cgroups, if memory can be limited
        self.limit = 0
        self.settings: dict[str, object] = {}

        digest = hashlib.sha256(data.base.data)
        digest.update(data.queries.data)
        self._identity = f"{data.metric} {digest.hexdigest()}"

        session.execute("DROP EXTENSION IF EXISTS flash CASCADE")
        context.install(session, "flash")
        context.install(session, "IF NOT EXISTS pg_prewarm")
        self.tables = {"flash": self._table("flash", "real[]")}
        if "queries" in self.options.parts and not self.options.no_hnsw:
            context.install(session, "IF NOT EXISTS vector")
            self.tables["hnsw"] = self._table("hnsw", f"vector({data.base.shape[1]})")
        session.execute(f"SELECT pg_prewarm('{self.tables['flash'].name}')")

    def build(self) -> Cost:
        """Build flash's index and its image.  A build that fails leaves the earlier index."""
        table = self.tables["flash"]
        self.session.execute(f"CHECKPOINT; BEGIN; DROP INDEX IF EXISTS {table.index}")
        before, started = memory_limit.usage(self.server), time.perf_counter()
        table.create_index(self.context.flash_method("v"))
        self.session.execute("COMMIT")
        table.prewarm()
        cost = Cost(time.perf_counter() - started, memory_limit.usage(self.server).since(before))
        say(f"  built flash in {cost.seconds:.1f} s")
        return cost

    def choose_limit(self) -> None:
        """The limit is what an idle server takes, and the share of flash's pages and image."""
        (info,) = self.session.rows(f"SELECT * FROM flash_info('{self.tables['flash'].index}')")
        index_bytes = info["page_bytes"] + info["image_bytes"]
        share = index_bytes // self.options.one_in
        buffer_size = f"{max(share // 4096, LEAST_BUFFER_KB)}kB"
        self.settings = {
            "shared_buffers": buffer_size,
            "maintenance_work_mem": buffer_size,
            "min_dynamic_shared_memory": 0,
            "max_connections": 10,
            **dict(self.options.settings),
        }
        self.section.about += f" flash's pages and image take {index_bytes / MB:,.0f} MB."
        try:
            if share < LEAST_SHARE:
                raise Unavailable(f"the index's share would be under {LEAST_SHARE // MB} MB")
            parent = self.options.cgroup or cgroup.own()
            with memory_limit.restarted(self.server, self.settings, parent) as group:
                assert group
                self.session.execute("SELECT")
                idle = group.usage()
        except Unavailable as reason:
            self.section.about += (
                f" **Memory is not limited**: {reason}. Each figure starts from an empty cache."
            )
            return
        self.parent, self.limit = parent, idle + share
        self.section.about += (
            f" The server is limited to {self.limit / MB:,.0f} MB, of which it takes"
            f" {idle / MB:,.0f} MB when idle."
            f" `shared_buffers` is {self.settings['shared_buffers']}."
        )
        say(f"  {self.section.about}")

    def compare_builds(self, plenty: Cost) -> None:
        with self._limited():
            limited = self.build()
        self._compare("CREATE INDEX", growth(3), "s", limited, plenty, "plenty of memory")

    def compare_queries(self) -> None:
        curves = {index: self._curve(index) for index in self.tables}
        for level in EQUAL_RECALLS:
            points = {"flash": least_setting(curves["flash"], level)}
            if "hnsw" in curves:
                points["hnsw"] = peer_setting(curves["hnsw"], points["flash"].recall)
            passes = [
                {index: self._ask(index, point) for index, point in points.items()}
                for _ in range(self.options.passes)
            ]
            costs = {i: min((one[i] for one in passes), key=lambda c: c.seconds) for i in points}

            name = f"a query at recall {level}"
            own, *peer = (Figure(points[i].recall, "", LABELS[i]) for i in points)
            self.section.judge(f"{name}: recall", NO_TARGET, own, peer[0] if peer else None)
            self._compare(name, faster(10), "µs", costs["flash"], costs.get("hnsw"), "HNSW")

    def _table(self, index: str, column_type: str) -> Table:
        """Load a table, and build HNSW on it, unless a kept cluster has that already."""
        table = Table(self.server, self.session, f"{index}_items", column_type, self.data.metric)
        if self._note(table.name) == self._identity:
            return table

        self.session.execute(f"DROP TABLE IF EXISTS {table.name}, {table.queries}")
        table.create(stand.tuples(table, self.data.queries), self.context.cores - 1)
        table.load(stand.tuples(table, self.data.base))
        say(f"  loaded {self.section.name}, for {LABELS[index]}")
        if index == "hnsw":
            seconds = table.create_index(f"hnsw (v vector_{self.data.metric}_ops)")
            say(f"  built HNSW in {seconds:.0f} s")
        self.session.execute(f"COMMENT ON TABLE {table.name} IS '{self._identity}'")
        return table

    def _note(self, relation: str) -> str | None:
        """What a kept cluster remembers of a relation is in its comment."""
        note: str | None = self.session.value(f"obj_description(to_regclass('{relation}'))")
        return note

    def _curve(self, index: str) -> list[Point]:
        """Recall does not depend on memory, so it is measured with plenty."""
        table = self.tables[index]
        if note := self._note(table.index):
            return [Point(**point) for point in json.loads(note)]

        def measure(value: float) -> Point:
            with self.session.settings({SWEEPS[index].setting: value}):
                timed = table.search()
            return Point.of(value, recall.recalls(self.data, timed.ids), timed.micros)

        self.session.execute(f"SELECT pg_prewarm('{table.name}'), pg_prewarm('{table.index}')")
        curve = SWEEPS[index].curve(measure, max(EQUAL_RECALLS))
        note = json.dumps(curve, default=asdict)
        self.session.execute(f"COMMENT ON INDEX {table.index} IS '{note}'")
        return curve

    def _limited(self) -> AbstractContextManager[object]:
        return memory_limit.restarted(self.server, self.settings, self.parent, self.limit)

    def _ask(self, index: str, point: Point) -> Cost:
        """No query is asked twice, so none finds its own pages in the cache."""
        table, seconds = self.tables[index], self.options.query_seconds
        first = int(len(self.data.queries) * WARM_UP_SHARE)
        with self._limited(), self.session.settings({SWEEPS[index].setting: point.setting}):
            table.search(1, seconds * WARM_UP_SHARE, range(first if self.parent else 0))
            before = memory_limit.usage(self.server)
            micros = table.search(1, seconds, range(first, len(self.data.queries))).micros
            usage = memory_limit.usage(self.server).since(before, len(micros))
        say(
            f"  {LABELS[index]} at {point.setting}: {len(micros)} queries of"
            f" {micros.mean():,.0f} µs, which read {usage.read_bytes / 1024:,.0f} kB each"
        )
        return Cost(micros.mean() / 1e6, usage)

    def _compare(
        self, name: str, target: Target, unit: str, own: Cost, peer: Cost | None, label: str
    ) -> None:
        scale, size_unit, size = (1, "MB", MB) if unit == "s" else (1e6, "kB", 1024)

        def figures(cost: Cost, label: str = "") -> dict[str, Figure]:
            return {
                "time": Figure(cost.seconds * scale, unit, label),
                "processor time": Figure(cost.usage.cpu_seconds * scale, unit, label),
                "read": Figure(cost.usage.read_bytes / size, size_unit, label),
                "written": Figure(cost.usage.written_bytes / size, size_unit, label),
                "major faults": Figure(cost.usage.major_faults, "faults", label),
            }

        peers = figures(peer, label) if peer else {}
        for what, figure in figures(own).items():
            if what == "time" and not self.parent:
                self.section.remark(f"{name}: {what}", target, "skipped: memory is not limited")
            else:
                judged = target if what == "time" else NO_TARGET
                self.section.judge(f"{name}: {what}", judged, figure, peers.get(what))
