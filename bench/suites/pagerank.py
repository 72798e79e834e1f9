"""PageRank and personalised PageRank, beside igraph."""

import argparse
import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numpy as np

from bench import copyformat
from bench.common import Array, BenchError, library, say
from bench.context import Context, Work, positive
from bench.data import links
from bench.report import NO_TARGET, Figure, Section, Target, faster
from bench.server import Server
from bench.session import Session, literal

T = TypeVar("T")

GRAPHS = ("wordnet", "wordgraph")
DAMPING = 0.85
BEST = 100
GROUP_NODES = 3
GROUP_TOP = 20
WALKS = 1000  # from each node
SMALL_ERROR = Target("at most 0.02", lambda value: value <= 0.02)
MOST_OF_THE_BEST = Target("at least 98", lambda value: value >= 98)

EDGES_SQL = "'SELECT source, target FROM edges'"
WALKED = re.compile(r"flash made (\d+) visits on the \w+ in ([\d.]+) ms")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graphs", nargs="*", default=GRAPHS, help=" or ".join(GRAPHS) + " (default: both)")
    add("--edges", type=positive, default=links.EDGES, help="the least that wordgraph has")
    add("--groups", type=positive, default=10_000, help="default: %(default)s")
    add("--peer-seconds", type=positive, default=30, help="give igraph new groups for so long")


def set_up(context: Context) -> list[Work]:
    return [partial(_load, context, name) for name in context.options.graphs]


def run(context: Context) -> None:
    igraph = library("igraph")
    graphs = {name: _load(context, name) for name in context.options.graphs}
    size = max(edges.nbytes for edges, _ in graphs.values())

    with context.cluster("graphs", size, ["flash"]) as (server, session):
        context.report.facts["Peer"] = f"igraph {igraph.__version__}, with its solver PRPACK"
        for name, (edges, about) in graphs.items():
            counts = f"{edges.max() + 1:,} nodes, {len(edges):,} edges"
            section = context.report.section(name, f"{about}: {counts}.")
            suite = Suite(context, server, session, section, edges)
            suite.compare_ranks()
            if name == "wordgraph":
                suite.compare_groups()


def _load(context: Context, name: str) -> tuple[Array, str]:
    if name == "wordnet":
        return links.wordnet(context.store), "The pointers between WordNet's synsets"
    if name != "wordgraph":
        raise BenchError(f'there is no graph "{name}"')
    edges, window = links.word_graph(context.store, context.options.edges)
    return edges, f"Words, each linked to those that follow within {window}"


def best(ranks: Array, count: int) -> set[int]:
    return set(np.argsort(-ranks, kind="stable")[:count].tolist())


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


class Suite:
    """The measurements of one graph.  Walks are held to a speed only at full size, on a GPU."""

    def __init__(
        self, context: Context, server: Server, session: Session, section: Section, edges: Array
    ) -> None:
        self.context, self.server, self.session, self.section = context, server, session, section
        self.nodes = int(edges.max()) + 1
        self.device = context.accelerator() if set(context.devices()) - {"cpu"} else "cpu"
        self.is_judged = self.device == "gpu" and len(edges) >= links.EDGES
        self.peer: Any = None
        self.notices = ""
        say(f"{section.name}: loading")
        self._load("edges", "source", "target", edges)

    def compare_ranks(self) -> None:
        say("  igraph")
        exported = self.server.directory / "edges.txt"
        copy = f"COPY edges TO {literal(exported)}"
        copied, _ = _timed(partial(self.session.execute, copy))
        read, self.peer = _timed(partial(library("igraph").Graph.Read_Edgelist, str(exported)))
        solved, ranks = _timed(partial(self.peer.pagerank, damping=DAMPING))
        steps = f"COPY {copied:.2f}, reading {read:.2f}, PageRank {solved:.2f}"
        peer, exact = Figure(copied + read + solved, "s", steps), np.array(ranks)

        say("  flash")
        call = f"flash_pagerank({EDGES_SQL})"
        whole = min(self._store(call, "auto") for _ in range(self.context.options.passes))
        self._judge_ranks("default arguments", exact)
        target = faster(3) if self.is_judged else faster(1)
        self.section.judge("Statement, default arguments", target, Figure(whole, "s"), peer)
        self._compare_walks(exact, peer)

    def _compare_walks(self, exact: Array, peer: Figure) -> None:
        say("  flash, by walks")
        call = f"flash_pagerank({EDGES_SQL}, walks => {WALKS})"
        self._time("flash_pagerank('VALUES (0, 1)', walks => 1)", self.device)  # starts the service
        passes = [self._time(call, self.device) for _ in range(self.context.options.passes)]
        whole, walks = min(p[0] for p in passes), min((p[1] for p in passes), key=lambda f: f.value)
        found = self._judge_ranks("by walks", exact)
        judge = self.section.judge
        measure = f"Statement, by walks, {self.device.upper()}"
        judge(measure, self._faster(3), Figure(whole, "s"), peer)

        if self.device != "cpu" and "cpu" in self.context.devices():
            say("  flash, by walks on the CPU")
            whole, cpu_walks = self._time(call, "cpu")
            if not np.array_equal(self._ranks("true"), found):
                raise BenchError("the CPU and the device gave different ranks")
            judge("Statement, by walks, CPU", faster(None), Figure(whole, "s"), peer)
            cores = f"Walks, {self.device.upper()} with transfers, against all cores"
            judge(cores, self._faster(10), walks, cpu_walks)
        else:
            judge(f"Walks, {self.device.upper()}", NO_TARGET, walks, None)

    def _judge_ranks(self, how: str, exact: Array) -> Array:
        """Compare the stored ranks with igraph's, and return them."""
        found = self._ranks("true")
        error = Figure(float(np.abs(found - exact).sum()))
        shared = Figure(len(best(found, BEST) & best(exact, BEST)), "nodes")
        self.section.judge(f"L1 error, {how}", SMALL_ERROR, error, None)
        self.section.judge(f"Of the top {BEST}, {how}", MOST_OF_THE_BEST, shared, None)
        return found

    def compare_groups(self) -> None:
        groups = self.context.options.groups
        random = np.random.default_rng(0)
        starts = np.array([random.choice(self.nodes, GROUP_NODES, False) for _ in range(groups)])
        rows = np.column_stack([np.arange(groups).repeat(GROUP_NODES), starts.ravel()])
        self._load("starts", "group_id", "node", rows)

        say("  flash, personalised")
        call = f"flash_pagerank_from({EDGES_SQL}, 'TABLE starts', top => {GROUP_TOP})"
        whole, walks = self._time(call, self.device)
        judge = self.section.judge
        judge(f"Walks and selection for {groups:,} groups", NO_TARGET, walks, None)

        say("  igraph, personalised")
        solve = partial(self.peer.personalized_pagerank, damping=DAMPING)
        spent = shared = held = 0.0
        sample = 0
        while sample < groups and spent < self.context.options.peer_seconds:
            seconds, ranks = _timed(partial(solve, reset_vertices=starts[sample].tolist()))
            exact, found = np.array(ranks), np.flatnonzero(self._ranks(f"group_id = {sample}"))
            truth = best(exact, GROUP_TOP)
            spent += seconds
            shared += len(truth.intersection(found.tolist()))
            held += exact[found].sum() / exact[list(truth)].sum()
            sample += 1

        peer = Figure(spent / sample * groups, "s", f"scaled from {sample} of them")
        measure = f"Top {GROUP_TOP} for {groups:,} groups, {self.device.upper()}"
        judge(measure, self._faster(100), Figure(whole, "s"), peer)
        judge(f"Of igraph's top {GROUP_TOP}", NO_TARGET, Figure(shared / sample, "nodes"), None)
        judge("Their true rank, as a share of that top's", NO_TARGET, Figure(held / sample), None)

    def _faster(self, times: float) -> Target:
        return faster(times if self.is_judged else None)

    def _load(self, table: str, first: str, second: str, rows: Array) -> None:
        layout = [("fields", ">i2"), ("columns", [("size", ">i4"), ("value", ">i8")], (2,))]
        tuples = np.empty(len(rows), np.dtype(layout))
        tuples["fields"] = 2
        tuples["columns"]["size"] = 8
        tuples["columns"]["value"] = rows
        path = self.server.directory / "rows"
        copyformat.write(path, iter([tuples.tobytes()]))
        self.session.execute(
            f"BEGIN; DROP TABLE IF EXISTS {table};"
            f"CREATE UNLOGGED TABLE {table} ({first} bigint, {second} bigint);"
            f"COPY {table} FROM {literal(path)} (FORMAT binary, FREEZE); COMMIT;"
            f"ANALYZE {table}; SELECT sum({first}) FROM {table}"
        )

    def _store(self, call: str, device: str) -> float:
        """Store a call's rows in `ranks`, and return the seconds of that."""
        self.session.execute("DROP TABLE IF EXISTS ranks")
        store = f"CREATE TEMPORARY TABLE ranks AS SELECT * FROM {call}"
        with self.session.settings({"flash.device": device, "client_min_messages": "debug1"}):
            seconds, _ = _timed(partial(self.session.execute, store))
            self.notices = self.session.notices
        return seconds

    def _time(self, call: str, device: str) -> tuple[float, Figure]:
        """The same for a call that makes walks, with the seconds of those."""
        seconds = self._store(call, device)
        visits, spent = np.array(WALKED.findall(self.notices), float).sum(axis=0)
        return seconds, Figure(spent / 1000, "s", f"{visits / spent / 1e6:.3g} G visits/s")

    def _ranks(self, condition: str) -> Array:
        listed = self.session.execute(
            f"SELECT string_agg(node || ' ' || rank, ' ') FROM ranks WHERE {condition}"
        )
        nodes, values = np.array(listed.split(), float).reshape(-1, 2).T
        ranks = np.zeros(self.nodes)
        ranks[nodes.astype(int)] = values
        return ranks
