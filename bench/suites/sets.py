"""Nearest neighbours of sets and of sparse vectors: flash beside the exact scan."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np

from bench import delivery, recall
from bench.common import BenchError, K, say
from bench.context import Context, Work
from bench.copyformat import trigram_tuples
from bench.data import edits, foreign, texts
from bench.data.texts import SparseSet
from bench.recall import Point
from bench.report import Figure, Section, Target, at_least, faster, under
from bench.search import Pass
from bench.table import FORCE_INDEX, OPERATORS, Table

SOURCE_PARTS = ("build", "size", "recall", "time", "exact", "delivered")
PARTS = (*SOURCE_PARTS, "near")
SELECTIONS = ("count", "lossy")

# For each metric: what its rows are, their type, and two expressions that detoast all of v.
KINDS = {
    "jaccard": ("sets", "integer[]", "v[:]", "cardinality(v)"),
    "cosine": (
        "sparse vectors",
        "flash_sparse",
        f"v::flash_sparse({texts.DIMENSIONS})",
        "flash_sparse_dimensions(v)",
    ),
}

EXACT_QUERIES = 5  # a scan's time hardly depends on its query
NEAR_QUERIES = 300
NEAR_SIMILARITY = 0.8
RADIUS = 0.2
GROWTH = 10  # from the smaller table of pieces to the larger
ONE_PROCESS = {"max_parallel_workers_per_gather": 0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="measure only these")
    add("--metrics", nargs="+", choices=texts.METRICS, default=texts.METRICS, help="only these")


def set_up(context: Context) -> list[Work]:
    """Nothing: this suite has one server at a time."""
    return []


def run(context: Context) -> None:
    options = context.options
    parts = [part for part in SOURCE_PARTS if part in options.parts]
    for metric in options.metrics:
        if parts:
            data = texts.load(
                context.store, "source", metric, rows=options.rows, queries=options.queries
            )
            section = _add_section(context, data)
            with _loaded(context, data, K) as table:
                trial = Trial(context, data, table, section)
                for part in parts:
                    say(f"{section.name}: {part}")
                    with context.attempt(section.name, part):
                        getattr(trial, f"measure_{part}")()
        if "near" in options.parts:
            _measure_near(context, texts.load(context.store, "pieces", metric, rows=options.rows))


class Trial:
    """`source` as one kind of value, in one server."""

    def __init__(self, context: Context, data: SparseSet, table: Table, section: Section) -> None:
        self.context, self.data, self.table, self.section = context, data, table, section
        self.session = table.session
        _build(context, table)

    def measure_build(self) -> None:
        read_all = f"SELECT sum({KINDS[self.data.metric][3]}) FROM {self.table.name}"
        with self.session.settings(ONE_PROCESS):
            seconds = min(self._scan(read_all)[0] for _ in range(self.context.options.passes))
        peer = Figure(seconds, "s", "reading every value")

        for device in _devices(self.context, self.section, "CREATE INDEX", _within(2)):
            self.session.execute(f"DROP INDEX {self.table.index}")
            with self.session.settings({"flash.device": device}):
                created, warmed = _build(self.context, self.table)
            measure = f"CREATE INDEX on the {device.upper()}"
            self.section.judge(measure, _within(2), Figure(created, "s"), peer)
            both = Figure(created + warmed, "s")
            self.section.judge(f"{measure}, with `flash_prewarm`", _within(None), both, peer)

    def measure_size(self) -> None:
        info = self.session.rows(f"SELECT * FROM flash_info('{self.table.index}')")[0]
        self.section.raw["info"] = info
        pages, image = (info[name] / len(self.data.base) for name in ("page_bytes", "image_bytes"))
        for measure, size, bound in (
            ("pages", pages, 600),
            ("pages and image", pages + image, 1500),
        ):
            figure = Figure(size, "bytes")
            self.section.judge(f"size of a row, {measure}", under(bound, "bytes"), figure, None)

    def measure_recall(self) -> None:
        """Here the planner has to choose flash unaided."""
        point = self._point("default", self.table.search())
        figure = Figure(
            point.recall, label=f"worst tenth {point.worst_tenth:.3f}, {point.micros / 1e3:.3g} ms"
        )
        self.section.judge("recall@10, no setting touched", at_least(0.95), figure, None)

    def measure_time(self) -> None:
        alone, parallel = self._exact_scan(0), self._exact_scan(self.context.cores - 1)
        for name, settings in _variants(self.context, self.section, faster(100)):
            with self.session.settings(settings):
                point = self._point(name, self.table.search(self.context.options.passes))
            found = Figure(point.recall, label=f"worst tenth {point.worst_tenth:.3f}")
            own = Figure(point.micros / 1e3, "ms")
            self.section.judge(f"recall@10, {name}", at_least(0.95), found, None)
            self.section.judge(f"query time, {name}", faster(100), own, alone)
            self.section.judge(f"query time, {name}", faster(None), own, parallel)

    def measure_exact(self) -> None:
        """The top rows and a radius, each beside a sequential scan of the same statement."""
        table, seconds = self.table, self.context.options.pass_seconds
        within = f"flash_within(v, {{query}}, {RADIUS}, '{self.data.metric}')"
        statements = {
            f"top {K}": table.nearest("{query}"),
            f"rows within {RADIUS}": f"SELECT id FROM {table.name} WHERE {within}",
        }
        for name, statement in statements.items():
            search = table.loop(statement)
            with self.session.settings({**ONE_PROCESS, "enable_indexscan": "off"}):
                scan = search.time("Seq Scan", 1, seconds)
            peer = Figure(scan.micros.mean() / 1e3, "ms", "sequential scan")
            for device in self.context.devices():
                settings = {"flash.recall": 1, "flash.device": device, "flash.threads": 1}
                with self.session.settings({**FORCE_INDEX, **settings}):
                    table.prewarm()
                    answers = search.time(table.index, 1, seconds)
                for query, (given, due) in enumerate(zip(answers.ids, scan.ids, strict=False)):
                    if self._distances(query, given) != self._distances(query, due):
                        raise BenchError(f"the {name} of query {query} are not those of the scan")
                own = Figure(answers.micros.mean() / 1e3, "ms", f"{len(answers.ids)} queries")
                self.section.judge(f"exact {name}, {device}", faster(None), own, peer)

    def _distances(self, query: int, ids: list[int]) -> list[float]:
        return sorted(self.data.distances(query, np.array(ids)).round(9))

    def measure_delivered(self) -> None:
        delivery.judge(self.context, self.section, self.table, self.data, delivery.HELD_OUT)
        others = foreign.sparse(self.data)
        table = self.table.asking("others", trigram_tuples(others, others.queries))
        origin = foreign.origin(self.context.store, self.data.name)
        delivery.judge(self.context, self.section, table, others, origin)

    def _point(self, name: str, answers: Pass) -> Point:
        point = Point.of(None, recall.recalls(self.data, answers.ids), answers.micros)
        say(f"  {name}: recall {point.recall:.4f}, {point.micros:,.0f} µs")
        self.section.raw[name] = asdict(point)
        return point

    def _exact_scan(self, workers: int) -> Figure:
        table, operator = self.table, OPERATORS[self.data.metric]
        settings = {"enable_indexscan": "off", "max_parallel_workers_per_gather": workers}
        with self.session.settings(settings):
            scans = [
                self._scan(
                    f"SELECT id FROM {table.name} ORDER BY v {operator} "
                    f"(SELECT {table.query_value} FROM {table.name}_queries WHERE id = {i}) "
                    f"LIMIT {K}"
                )
                for i in range(min(EXACT_QUERIES, len(self.data.queries)))
            ]
        seconds, launched = np.mean(scans, axis=0)
        return Figure(1e3 * seconds, "ms", f"exact scan, parallel workers: {launched:g}")

    def _scan(self, query: str) -> tuple[float, int]:
        """The seconds that a query runs for, and the parallel workers that it gets."""
        plan = self.session.execute(f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {query}")
        if self.table.index in plan:
            raise BenchError(f"the query is not a sequential scan:\n{plan}")
        result = json.loads(plan)[0]
        node = result["Plan"]
        while "Workers Launched" not in node and "Plans" in node:
            node = node["Plans"][-1]
        return result["Execution Time"] / 1e3, node.get("Workers Launched", 0)


def _measure_near(context: Context, pieces: SparseSet) -> None:
    """Time the same queries, each an edited row of the smaller table, in two tables."""
    fewer = len(pieces.base) // GROWTH
    count = min(NEAR_QUERIES, context.options.queries)
    data, originals = edits.near_duplicates(pieces, fewer, count, NEAR_SIMILARITY)
    bounds = np.array([data.distances(i, originals[i : i + 1])[0] for i in range(count)])

    section = _add_section(context, data)
    section.about += (
        f" Each is an edited copy of one of the first {fewer:,} rows, with a similarity of"
        f" {1 - bounds.max():.2f} to {1 - bounds.min():.2f}; `LIMIT 1`."
    )
    variants: list[tuple[str, dict[str, str]]] = []
    earlier: dict[str, Figure] = {}
    for rows in (fewer, len(data.base)):
        say(f"{section.name}: {rows:,} rows")
        with _loaded(context, replace(data, base=data.base.rows(0, rows)), 1) as table:
            _build(context, table)
            variants = variants or _variants(context, section, _within(2))
            for name, settings in variants:
                with table.session.settings(settings):
                    answers = table.search(context.options.passes)
                    by_tables = _share_by_tables(table)
                found = np.array(
                    [data.distances(i, np.array(ids))[0] for i, ids in enumerate(answers.ids)]
                )
                hits = Figure(float(np.mean(found <= bounds + recall.TIE_TOLERANCE)))
                own = Figure(float(answers.micros.mean()), "µs", f"{rows:,} rows")
                where = f"{name}, {rows:,} rows"
                section.judge(f"share as near as the original, {where}", at_least(0.95), hits, None)
                section.judge(
                    f"share answered from tables alone, {where}", at_least(1), by_tables, None
                )
                if name in earlier:
                    section.judge(f"growth of query time, {name}", _within(2), own, earlier[name])
                earlier[name] = own


def _share_by_tables(table: Table) -> Figure:
    scanned = f"SELECT FROM flash_explain('{table.index}', v, 1) WHERE stage = 'scan'"
    share = f"(SELECT avg((NOT EXISTS ({scanned}))::int) FROM {table.name}_queries)"
    return Figure(table.session.value(share))


def _within(times: float | None) -> Target:
    """For times: flash's over the peer's.  None gives the ratio with no target."""
    if times is None:
        return Target("", None, lambda own, peer: own / peer)
    return Target(f"under {times:g}×", lambda ratio: ratio < times, lambda own, peer: own / peer)


def _add_section(context: Context, data: SparseSet) -> Section:
    rows, column_type = KINDS[data.metric][:2]
    mean_size = data.base.indptr[-1] // len(data.base)
    about = (
        f"{len(data.base):,} rows of `{column_type}`, with {mean_size:,}"
        f" elements on average; {len(data.queries):,} queries by `{OPERATORS[data.metric]}`."
    )
    return context.report.section(f"{data.name} as {rows}", about)


@contextmanager
def _loaded(context: Context, data: SparseSet, limit: int) -> Iterator[Table]:
    """A server with a table of the rows."""
    _, column_type, query_value, _ = KINDS[data.metric]

    # Half the values' size: the buffers, at six times this, hold one table and its index.
    data_bytes = len(data.base.indices) * (2 if data.metric == "jaccard" else 4)
    name = f"{data.name}-{data.metric}-{len(data.base)}"
    with context.cluster(name, data_bytes, ["flash"]) as (server, session):
        table = Table(server, session, "items", column_type, data.metric, limit, query_value)
        table.create(trigram_tuples(data, data.queries), workers=context.cores - 1)
        session.execute(f"ALTER TABLE {table.name} ALTER v SET STORAGE EXTERNAL")
        table.load(trigram_tuples(data, data.base))
        yield table


def _build(context: Context, table: Table) -> tuple[float, float]:
    """Create the index and prewarm it; return the seconds of each."""
    return table.create_index(context.flash_method("v")), table.prewarm()


def _devices(context: Context, section: Section, measure: str, target: Target) -> list[str]:
    """Those asked for that the host has.  A missing GPU is noted in the report."""
    if "gpu" in context.options.devices and not context.has_gpu:
        section.remark(f"{measure} on the GPU", target, "skipped: no GPU")
    return context.devices()


def _variants(
    context: Context, section: Section, target: Target
) -> list[tuple[str, dict[str, str]]]:
    return [
        (
            f"{device.upper()}, `{selection}`",
            {**FORCE_INDEX, "flash.device": device, "flash.selection": selection},
        )
        for device in _devices(context, section, "query time", target)
        for selection in SELECTIONS
    ]
