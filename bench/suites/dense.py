"""Nearest neighbours of dense vectors: flash beside pgvector's HNSW and IVFFlat."""

import argparse
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from bench import host, recall
from bench.common import BenchError, Vectors, say
from bench.context import Context
from bench.copyformat import dense_tuples
from bench.data import exact, vectors
from bench.data.vectors import DenseSet
from bench.recall import Point
from bench.report import Figure, Section, Target, at_least, faster, rate, share, under
from bench.server import MB, Server
from bench.session import Session, literal
from bench.table import FORCE_INDEX, OPERATORS, Table

PARTS = ("build", "recall", "cpu", "gpu", "memory", "size", "fill", "inserts")
INDEXES = ("flash", "hnsw", "ivfflat")
LABELS = {"flash": "", "hnsw": "HNSW", "ivfflat": "IVFFlat"}

SWEEPS: dict[str, tuple[str, Sequence[float]]] = {
    "flash": ("flash.recall", (0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.999, 1)),
    "hnsw": ("hnsw.ef_search", (10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 450, 640, 1000)),
}
EQUAL_RECALLS = (0.95, 0.99)

PGVECTOR_MAX_DIMENSIONS = 2000
HNSW_BYTES_PER_ROW = 400  # beside the vector: links, tuple headers
FIRST_QUERIES = 100  # watched after a build, for the first fast one
FAST_FACTOR = 3  # a fast query takes at most so many times what it takes when run again
INSERTED_ROWS = 20_000
QUERY_EVERY = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", nargs="*", default=list(vectors.BUILT_IN), help="%(default)s, *.fvecs or *.hdf5")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="measure only these")
    add("--indexes", nargs="+", choices=INDEXES, default=INDEXES, help="build only these")
    add("--metric", choices=exact.METRICS, help="default: l2, or what an HDF5 file names")


def run(context: Context) -> None:
    options = context.options
    extensions = sorted({"flash" if index == "flash" else "vector" for index in options.indexes})
    for name in options.sets:
        data = vectors.load(
            context.store, name, metric=options.metric, rows=options.rows, queries=options.queries
        )
        if data.base.shape[1] > PGVECTOR_MAX_DIMENSIONS:
            raise BenchError(f"{name} has over {PGVECTOR_MAX_DIMENSIONS} dimensions, HNSW's limit")
        data_bytes = data.base.nbytes + HNSW_BYTES_PER_ROW * len(data.base)
        with context.cluster(data.name, data_bytes, extensions) as (server, session):
            trial = Trial(context, data, server, session)
            context.report.sections.append(trial.section)
            for part in PARTS:  # in this order: inserts change the tables
                if part in options.parts:
                    say(f"{data.name}: {part}")
                    getattr(trial, f"measure_{part}")()


class Trial:
    """One data set in one server.  An index is built when the first part needs it."""

    def __init__(self, context: Context, data: DenseSet, server: Server, session: Session) -> None:
        self.context, self.data, self.server, self.session = context, data, server, session
        rows, dimensions = data.base.shape
        about = f"{rows:,} rows of {dimensions} dimensions; {len(data.queries):,} queries"
        self.section = Section(data.name, f"{about} by `{OPERATORS[data.metric]}`.")
        self._built: dict[str, tuple[Table, float]] = {}

    def measure_build(self) -> None:
        figures = self._both(lambda index: self._build(index)[1], "s")
        self.section.judge("CREATE INDEX, until the first fast query", faster(10), *figures)
        if figures[0] and self.context.has_gpu:
            waited = self.section.raw["flash_items.build"]["prewarm_s"]
            own = Figure(figures[0].value + waited, "s")
            self.section.judge("the same, until it is on the GPU", faster(None), own, figures[1])

    def measure_recall(self) -> None:
        flash, hnsw = (
            self._default_recall(index, self._table(index)) if self._runs(index) else None
            for index in ("flash", "hnsw")
        )
        self.section.judge("recall@10, no setting touched", at_least(0.95), flash, hnsw)

    def measure_fill(self) -> None:
        figure = None
        if self._runs("flash"):
            source, table = self._table("flash"), self._new_table("flash", "flash_filled")
            table.create_index(self._method("flash", 0))
            self.session.execute(f"INSERT INTO {table.name} SELECT * FROM {source.name}")
            self.session.execute(f"ANALYZE {table.name} (id)")
            figure = self._default_recall("flash", table)
            table.drop()
        measure = "recall@10, index created empty and filled by INSERT"
        self.section.judge(measure, at_least(0.95), figure, None)

    def measure_cpu(self) -> None:
        self._compare_query_times("cpu", faster(1))

    def measure_gpu(self) -> None:
        target = faster(5 if self.data.name == "sift" else None)
        if self.context.has_gpu:
            self._compare_query_times("gpu", target)
        else:
            reason = "no GPU" if self._runs("flash") else "flash was not run"
            self.section.remark("query time on the GPU", target, f"skipped: {reason}")

    def measure_memory(self) -> None:
        def megabytes(index: str) -> float:
            table = self._table(index)
            with self.server.connect() as fresh, fresh.settings(FORCE_INDEX):
                search = replace(table, session=fresh).search
                return host.peak_private_bytes(fresh.value("pg_backend_pid()"), search) / MB

        figures = self._both(megabytes, "MB")
        self.section.judge("private memory of a querying backend", under(32, "MB"), *figures)

    def measure_size(self) -> None:
        pages, hnsw = self._both(lambda index: self._table(index).index_bytes() / MB, "MB")
        whole = None
        if pages:
            info = self._flash_info(self._table("flash"))
            whole = Figure(pages.value + info["image_bytes"] / MB, "MB")
        self.section.judge("size of the pages", share(0.3), pages, hnsw)
        self.section.judge("size of the pages and the image", share(1), whole, hnsw)

    def measure_inserts(self) -> None:
        """Insert rows that the index does not hold: HNSW takes a short cut for a duplicate.

        flash and IVFFlat are built anew without the last rows, and then given them.  HNSW is too
        slow to build twice, so it is given the queries.
        """
        base = self.data.base
        count = min(INSERTED_ROWS, len(base) // 10)
        first, second = len(base) - 2 * count, len(base) - count
        rates: dict[str, Figure] = {}
        mixed = None

        if self._runs("hnsw"):
            table = self._table("hnsw")
            arrivals = _tuples(table, self.data.queries, len(base))
            rates["hnsw"] = Figure(table.insert(arrivals), "rows/s", LABELS["hnsw"])
        for index in filter(self._runs, ("ivfflat", "flash")):
            table = self._new_table(index, f"{index}_growing")
            table.load(_tuples(table, base[:first]))
            self._create_index(index, table, first)
            arrivals = _tuples(table, base[first:second], first)
            rates[index] = Figure(table.insert(arrivals), "rows/s", LABELS[index])
            if index == "flash":
                self._prewarm(table)
                with self.session.settings(FORCE_INDEX):
                    arrivals = _tuples(table, base[second:], second)
                    mixed = Figure(table.insert(arrivals, QUERY_EVERY), "rows/s")
                self._flash_info(table)
            table.drop()

        flash, judge = rates.get("flash"), self.section.judge
        judge("single-row inserts", rate(50), flash, rates.get("hnsw"))
        judge("single-row inserts", rate(1), flash, rates.get("ivfflat"))
        alone = replace(flash, label="flash, no queries") if flash else None
        judge("single-row inserts, a query after every hundredth", rate(0.5), mixed, alone)

    def _runs(self, index: str) -> bool:
        return index in self.context.options.indexes

    def _both(
        self, measure: Callable[[str], float], unit: str
    ) -> tuple[Figure | None, Figure | None]:
        flash, hnsw = (
            Figure(measure(index), unit, LABELS[index]) if self._runs(index) else None
            for index in ("flash", "hnsw")
        )
        return flash, hnsw

    def _new_table(self, index: str, name: str) -> Table:
        column_type = "real[]" if index == "flash" else f"vector({self.data.base.shape[1]})"
        table = Table(self.server, self.session, name, column_type, self.data.metric)
        table.create(_tuples(table, self.data.queries), workers=self.context.cores - 1)
        return table

    def _method(self, index: str, rows: int) -> str:
        """What follows USING.  IVFFlat gets the number of lists that pgvector's README advises."""
        if index == "flash":
            given = self.context.options.index_options
            options = ", ".join(f"{name} = {literal(value)}" for name, value in given)
            return f"flash (v) WITH ({options})" if options else "flash (v)"
        method = f"{index} (v vector_{self.data.metric}_ops)"
        lists = max(1, min(rows // 1000, max(1000, math.isqrt(rows))))
        return f"{method} WITH (lists = {lists})" if index == "ivfflat" else method

    def _create_index(self, index: str, table: Table, rows: int) -> float:
        """Build an index and ready it for queries; return the seconds that took."""
        steps = {"create_index_s": table.create_index(self._method(index, rows))}
        if index == "flash":
            steps["prewarm_s"] = self._prewarm(table)
        self.section.raw[f"{table.name}.build"] = steps
        return sum(steps.values())

    def _prewarm(self, table: Table) -> float:
        started = time.perf_counter()
        self.session.execute(f"SELECT flash_prewarm('{table.index}')")
        return time.perf_counter() - started

    def _flash_info(self, table: Table) -> dict[str, int]:
        info = self.session.rows(f"SELECT * FROM flash_info('{table.index}')")[0]
        self.section.raw[f"{table.name}.info"] = info
        return info

    def _table(self, index: str) -> Table:
        return self._build(index)[0]

    def _build(self, index: str) -> tuple[Table, float]:
        """The table of all rows, and the seconds from CREATE INDEX to its first fast query."""
        if index not in self._built:
            table = self._new_table(index, f"{index}_items")
            table.load(_tuples(table, self.data.base))
            seconds = table.create_index(self._method(index, len(self.data.base)))
            with self.session.settings(FORCE_INDEX):
                cold, warm = table.search(FIRST_QUERIES).micros, table.search(FIRST_QUERIES).micros
            fast = np.flatnonzero(cold <= FAST_FACTOR * warm)
            waited = float(cold[: fast[0] + 1].sum() if len(fast) else cold.sum()) / 1e6
            steps = {"create_index_s": seconds, "first_queries_s": waited}
            if index == "flash":  # queries run on the CPU until this has ended
                steps["prewarm_s"] = self._prewarm(table)
            self.section.raw[f"{table.name}.build"] = steps
            self._built[index] = table, seconds + waited
            say(f"  built {index} in {seconds + waited:.2f} s")
        return self._built[index]

    def _point(self, table: Table, setting: float | None, passes: int) -> Point:
        best = min((table.search() for _ in range(passes)), key=lambda run: run.micros.sum())
        point = Point.of(setting, recall.recalls(self.data, best.ids), best.micros)
        name = f"{table.name} at {setting or 'its default'}"
        say(f"  {name}: recall {point.recall:.4f}, {point.micros:,.0f} µs")
        return point

    def _default_recall(self, index: str, table: Table) -> Figure:
        """Here the planner has to choose flash unaided."""
        with self.session.settings({} if index == "flash" else FORCE_INDEX):
            point = self._point(table, None, passes=1)
        self.section.raw[f"{table.name}.default"] = asdict(point)
        notes = (LABELS[index], f"worst tenth {point.worst_tenth:.3f}", f"{point.micros:,.0f} µs")
        return Figure(point.recall, label=", ".join(filter(None, notes)))

    def _sweep(self, index: str, label: str, settings: Mapping[str, str]) -> list[Point]:
        """Raise the index's search setting until it reaches the highest recall compared."""
        setting, values = SWEEPS[index]
        name = f"{label}: {setting}"
        if self._runs(index) and name not in self.section.curves:
            table, curve = self._table(index), self.section.curves.setdefault(name, [])
            for value in values:
                with self.session.settings({**FORCE_INDEX, **settings, setting: value}):
                    curve.append(self._point(table, value, self.context.options.passes))
                if curve[-1].recall >= max(EQUAL_RECALLS):
                    break
        return self.section.curves.get(name, [])

    def _compare_query_times(self, device: str, target: Target) -> None:
        hnsw = self._sweep("hnsw", "HNSW", {})
        flash = self._sweep("flash", f"flash, {device.upper()}", {"flash.device": device})
        reach = max((point.recall for point in hnsw), default=1)
        for level in sorted({min(level, reach) for level in EQUAL_RECALLS}):
            measure = f"query time on the {device.upper()}, at recall {level:g}"
            if level not in EQUAL_RECALLS:
                measure += ", the most that HNSW reaches"
            own, peer = recall.micros_at(flash, level), recall.micros_at(hnsw, level)
            if flash and own is None:
                self.section.remark(measure, target, "**missed**: recall not reached")
            else:
                own_figure = Figure(own, "µs") if own else None
                peer_figure = Figure(peer, "µs", LABELS["hnsw"]) if peer else None
                self.section.judge(measure, target, own_figure, peer_figure)


def _tuples(table: Table, rows: Vectors, first_id: int = 0) -> Iterator[bytes]:
    return dense_tuples(rows, table.column_type, first_id)
