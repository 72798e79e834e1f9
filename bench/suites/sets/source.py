"""`source` as sets or as sparse vectors, beside the exact scan and another build of flash."""

import json
from dataclasses import asdict, replace

import numpy as np

from bench import delivery, recall, sparse_table
from bench.common import BenchError, K, say
from bench.context import DEVICES, Context, on_gpu
from bench.copyformat import element_tuples
from bench.data import foreign
from bench.data.sparse import SparseSet
from bench.recall import Point
from bench.report import NO_TARGET, Figure, Section, at_least, faster, under
from bench.search import Pass
from bench.sparse_table import ONE_PROCESS, ONE_THREAD, RECALL
from bench.suites.sets.variants import devices, variants, within
from bench.sweep import SWEEPS
from bench.table import FORCE_INDEX, OPERATORS, Table

# For each type, a cheap expression that detoasts all of v.
READ_VALUE = {"integer[]": "cardinality(v)", "flash_sparse": "flash_sparse_dimensions(v)"}

EXACT_QUERIES = 5  # a scan's time hardly depends on its query
RADIUS = 0.2
SWEEP = replace(SWEEPS["flash"], values=(0.5, 0.8, 0.9, 0.95, 0.99, 1))
ON_A_GPU = under(0.5, "ms")


class Trial:
    """`source` as one kind of value, in one server."""

    def __init__(self, context: Context, data: SparseSet, table: Table, section: Section) -> None:
        self.context, self.data, self.table, self.section = context, data, table, section
        self.session = table.session
        sparse_table.build(context, table)

    def measure_build(self) -> None:
        read_all = f"SELECT sum({READ_VALUE[self.data.column_type]}) FROM {self.table.name}"
        with self.session.settings(ONE_PROCESS):
            seconds = min(self._scan(read_all)[0] for _ in range(self.context.options.passes))
        peer = Figure(seconds, "s", "reading every value")

        for device in devices(self.context, self.section, "CREATE INDEX", within(2)):
            self.session.execute(f"DROP INDEX {self.table.index}")
            with self.session.settings({"flash.device": device}):
                created, warmed = sparse_table.build(self.context, self.table)
            measure = f"CREATE INDEX on the {device.upper()}"
            self.section.judge(measure, within(2), Figure(created, "s"), peer)
            both = Figure(created + warmed, "s")
            self.section.judge(f"{measure}, with `flash_prewarm`", within(None), both, peer)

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
        for name, settings in variants(self.context, self.section, faster(100)):
            with self.session.settings(settings):
                point = self._point(name, self.table.search(self.context.options.passes))
            found = Figure(point.recall, label=f"worst tenth {point.worst_tenth:.3f}")
            own = Figure(point.micros / 1e3, "ms")
            self.section.judge(f"recall@10, {name}", at_least(0.95), found, None)
            self.section.judge(f"query time, {name}", faster(100), own, alone)
            self.section.judge(f"query time, {name}", faster(None), own, parallel)

    def measure_baseline(self) -> None:
        """Both builds run on one thread, with default settings and then at equal recall."""
        peers: dict[str, Figure | None] = {}
        if baseline := self.context.options.baseline:
            with sparse_table.loaded(self.context, self.data, pg_config=baseline) as table:
                sparse_table.build(self.context, table)
                peers = self._speeds(table, "cpu", "baseline")

        for device in devices(self.context, self.section, "query time", ON_A_GPU):
            for when, own in self._speeds(self.table, device, "flash").items():
                measure = f"query time on {DEVICES[device]}, {when}"
                if own is None:
                    self.section.remark(measure, NO_TARGET, "**missed**: recall not reached")
                elif device == "cpu":
                    self.section.judge(measure, faster(3), own, peers.get(when))
                else:
                    self.section.judge(measure, on_gpu(device, ON_A_GPU), own, None)

    def _speeds(self, table: Table, device: str, name: str) -> dict[str, Figure | None]:
        settings = {**ONE_THREAD, "flash.device": device}
        with table.session.settings(settings):
            table.prewarm()
            default = self._point(f"{name}, {device}", table.search(self.context.options.passes))
        curve = sparse_table.curve(self.context, table, self.data, SWEEP, settings)
        self.section.add_curve(f"{name}, {device.upper()}", curve)
        micros = recall.micros_at(curve, RECALL)
        unaided = Figure(default.micros / 1e3, "ms", f"{name}, recall {default.recall:.4f}")
        return {
            "with default settings": unaided if default.recall >= RECALL else None,
            f"at recall {RECALL}": Figure(micros / 1e3, "ms", name) if micros else None,
        }

    def measure_exact(self) -> None:
        """The top rows and a radius, each beside a sequential scan of the same statement."""
        table, seconds = self.table, self.context.options.pass_seconds
        condition = f"flash_within(v, {{query}}, {RADIUS}, '{self.data.metric}')"
        statements = {
            f"top {K}": table.nearest("{query}"),
            f"rows within {RADIUS}": f"SELECT id FROM {table.name} WHERE {condition}",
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
        table = self.table.asking("others", element_tuples(others, others.queries))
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
