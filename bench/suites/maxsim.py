"""Multi-vector rows by MaxSim: flash beside a sequential scan and fast-plaid."""

import argparse
from functools import cached_property

from bench import recall, sparse_table
from bench.common import BenchError, K, say
from bench.context import DEVICES, Context, Work, on_gpu, positive
from bench.copyformat import matrix_tuples
from bench.data import tokens
from bench.data.tokens import TokenSet
from bench.peers import plaid
from bench.recall import Point
from bench.report import NO_TARGET, Figure, faster, under
from bench.sparse_table import ONE_PROCESS, ONE_THREAD, RECALL, millis
from bench.sweep import SWEEPS
from bench.table import Table

PARTS = ("size", "time", "exact", "plaid")
ROWS_IN_A_SHARE = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="measure only these")
    add("--colbert", default=tokens.MODEL, help="the model: a hub's name or a folder")
    add("--peer-queries", type=positive, default=100, help="ask fast-plaid only so many")


def set_up(context: Context) -> list[Work]:
    """Nothing: this suite has a server of its own."""
    return []


def run(context: Context) -> None:
    options = context.options
    data = tokens.load(context.store, options.rows or tokens.ROWS, options.queries, options.colbert)
    extensions = ["vector", "flash", "flash_pgvector", "pg_prewarm"]
    with context.cluster("tokens", data.vectors.nbytes // 2, extensions) as (server, session):
        column_type = f"halfvec({data.vectors.shape[1]})[]"
        table = Table(server, session, "items", column_type, "maxsim", query_value="v[:]")
        trial = Trial(context, data, table)
        for part in options.parts:
            say(f"{trial.section.name}: {part}")
            with context.attempt(trial.section.name, part):
                getattr(trial, f"measure_{part}")()


class Trial:
    def __init__(self, context: Context, data: TokenSet, table: Table) -> None:
        self.context, self.data, self.table, self.options = context, data, table, context.options
        about = (
            f"`{table.column_type}`, with {len(data.vectors) / len(data):.1f} vectors on average;"
            f" {len(data.queries):,} queries of {data.queries.shape[1]}, by `@#`."
        )
        self.section = context.report.section(f"tokens, {len(data):,} rows", about)

        table.create(matrix_tuples(data.queries), context.cores - 1, logged=False)
        firsts = range(0, len(data), ROWS_IN_A_SHARE)
        shares = (matrix_tuples(data.rows(i, i + ROWS_IN_A_SHARE), i) for i in firsts)
        table.load_together(shares, context.cores)
        context.start_device(table.server)
        self.built = Figure(sum(sparse_table.build(context, table)), "s")

    @cached_property
    def scan(self) -> Figure:
        search = self.table.loop(self.table.nearest("{query}"))
        with self.table.session.settings({**ONE_PROCESS, "enable_indexscan": "off"}):
            found = search.time("Seq Scan", self.options.passes, self.options.pass_seconds)
        self._check_exact(found.ids)
        return millis(found, "sequential scan in one process")

    @cached_property
    def on_cpu(self) -> Figure | None:
        return self._at_recall("CPU", {"flash.device": "cpu"})

    def measure_size(self) -> None:
        sparse_table.judge_size(self.section, self.table)
        self.section.judge("time to build and prewarm", NO_TARGET, self.built, None)

    def measure_time(self) -> None:
        """The planner has to choose flash unaided."""
        found = self.table.search(self.options.passes)
        sparse_table.judge_recall(self.section, "no setting touched", self.data, found)
        self.section.judge("query time, no setting touched", faster(100), millis(found), self.scan)
        for device in self.context.devices():
            measure = f"query time at recall {RECALL}, on"
            if device == "cpu":
                alone = self._at_recall("one thread", {**ONE_THREAD, "flash.device": "cpu"})
                self.section.judge(f"{measure} one thread", faster(100), alone, self.scan)
                self.section.judge(f"{measure} the CPU", faster(100), self.on_cpu, self.scan)
            else:
                own = self._at_recall(device.upper(), {"flash.device": device})
                target = on_gpu(device, under(5, "ms"))
                self.section.judge(f"{measure} {DEVICES[device]}", target, own, None)

    def measure_exact(self) -> None:
        for device in self.context.devices():
            with self.table.session.settings({"flash.device": device, "flash.recall": 1}):
                self.table.prewarm()
                found = self.table.search(self.options.passes, self.options.pass_seconds)
            self._check_exact(found.ids)
            measure = f"exact top {K}, on {DEVICES[device]}"
            self.section.judge(measure, faster(None), millis(found), self.scan)

    def measure_plaid(self) -> None:
        name, curve = plaid.curve(self.data, self.context.cores, self.options.peer_queries)
        self.section.add_curve("fast-plaid", curve)
        level = min(RECALL, curve[-1].recall)
        label = f"{name} at recall {level:g}" + (", the most that it reaches" * (level < RECALL))
        peer = _time_at(curve, level, label)
        measure = f"query time at recall {RECALL} in SQL, beside fast-plaid without SQL"
        self.section.judge(measure, faster(1), self.on_cpu, peer)

    def _at_recall(self, where: str, settings: dict[str, object]) -> Figure | None:
        with self.table.session.settings(settings):
            self.table.prewarm()
        curve = sparse_table.curve(self.context, self.table, self.data, SWEEPS["flash"], settings)
        self.section.add_curve(f"flash, {where}", curve)
        return _time_at(curve, RECALL)

    def _check_exact(self, ids: list[list[int]]) -> None:
        if recall.recalls(self.data, ids).min() < 1:
            raise BenchError("an exact search missed a row")


def _time_at(curve: list[Point], level: float, label: str = "") -> Figure | None:
    micros = recall.micros_at(curve, level)
    return Figure(micros / 1e3, "ms", label) if micros else None
