"""kNN graphs, LATERAL joins and batches of dense vectors, beside PyTorch and pgvector."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from bench import recall, stand
from bench.common import BenchError, K, Vectors, say
from bench.context import Work, on_gpu
from bench.data import graphs
from bench.data.graphs import Graph
from bench.data.vectors import BATCH, DenseSet
from bench.peers import lateral, pytorch
from bench.recall import Answered
from bench.report import Figure, faster, under
from bench.stand import Stand, tuples
from bench.statements import Statements, Timing
from bench.suites.whole.parts import (
    FROM_DEFAULT,
    FROM_LOWEST,
    RECALL,
    Parts,
    about,
    graph_call,
    graph_recall,
)
from bench.table import OPERATORS, Table

MOST_EQUAL_RECALL = 0.99  # beyond it, a few queries would decide the time of HNSW
GRAPH_SETS = {"graph": "sentences", "lateral": "sentences", "wide-graph": "wide"}
DEFAULT_MEMORY = {"maintenance_work_mem": "64MB"}


class DenseParts(Parts):
    def set_up(self, part: str) -> None:
        if part in (*GRAPH_SETS, "join", "batch-gpu"):
            self.context.accelerator()  # without one, nothing is worth loading
        if part in GRAPH_SETS:
            own = self._embeddings(GRAPH_SETS[part])
            work: list[Work] = [partial(self._known, own), *own.set_up(["flash"])]
            if part == "lateral":
                peer = self._embeddings("sentences", self.options.hnsw_rows)
                work += [partial(self._known, peer), *peer.set_up(["hnsw"])]
            self.context.together(work)
        elif part == "join":
            self.context.together(self._batch_stand("sentences").set_up(["flash", "hnsw"]))
        elif part in ("batch-cpu", "batch-gpu"):
            indexes = ["flash", "hnsw"] if part == "batch-cpu" else ["flash"]
            self.context.together(self._batch_stand(self.options.batch_set).set_up(indexes))

    def measure_graph(self) -> None:
        self._graph_beside_pytorch("sentences", 2.5, 3)

    def measure_wide_graph(self) -> None:
        self._graph_beside_pytorch("wide", 4, None)

    def measure_lateral(self) -> None:
        device, own = self.context.accelerator(), self._embeddings("sentences")
        data, fewer = own.data, self._embeddings("sentences", self.options.hnsw_rows)
        known, queries = self._known(fewer), fewer.data.base[:BATCH]
        self.section.about = (
            f"{about(data, len(known.truth))} pgvector is timed on a sample, and scaled to all."
        )
        if (held := len(fewer.data.base)) < len(data.base):
            self.section.about += f" Its index holds {held:,} rows, which favours it."
        peer = self._lateral(fewer, queries, known, RECALL, len(data.base), self.context.cores)
        self.compare("kNN graph", device, 30, self._graph(own, device), peer, RECALL)

    def measure_join(self) -> None:
        device, (own, queries, flash) = self.context.accelerator(), self._batch("sentences")
        join, measure = _lateral_join(flash.table), "LATERAL join"
        if "FlashBatch" not in (plan := flash.table.session.execute(f"EXPLAIN SELECT FROM {join}")):
            raise BenchError(f"the join is not batched:\n{plan}")

        timing = flash.reach(join, device, own.data, RECALL, FROM_DEFAULT)
        for connections, times in ((1, 100), (self.context.cores, None)):
            with self.attempt("pgvector"):
                sample = queries[:BATCH]
                peer = self._lateral(own, sample, own.data, RECALL, len(queries), connections)
                self.compare(measure, device, times, timing, peer, RECALL)
        cpu = flash.reach(join, "cpu", own.data, RECALL, FROM_DEFAULT)
        peer = Figure(cpu.count_seconds, "s", f"flash on {self.context.cores} cores")
        self.compare(measure, device, 5, timing, peer, RECALL)

    def measure_batch_cpu(self) -> None:
        self.context.present("cpu")
        own, queries, flash = self._batch(self.options.batch_set)
        timing = flash.reach(_batch_call(flash.table), "cpu", own.data, RECALL, FROM_LOWEST)
        peer, level = None, min(timing.recall or RECALL, MOST_EQUAL_RECALL)
        with self.attempt("pgvector"):
            peer = self._lateral(own, queries, own.data, level, len(queries), self.context.cores)
        self.compare("batch", "cpu", 10, timing, peer, RECALL)

    def measure_batch_gpu(self) -> None:
        device = self.context.accelerator()
        own, _, flash = self._batch(self.options.batch_set)
        call, measure = _batch_call(flash.table), "batch"
        cpu = flash.reach(call, "cpu", own.data, RECALL, FROM_DEFAULT)
        self.compare(measure, "cpu", None, cpu, None)
        timing = flash.reach(call, device, own.data, RECALL, FROM_DEFAULT)
        peer = Figure(cpu.count_seconds, "s", f"flash on {self.context.cores} cores")
        self.compare(measure, device, 10, timing, peer, RECALL)

    def _embeddings(self, name: str, rows: int | None = None) -> Stand:
        data = stand.data_set(self.context, name)
        return stand.of(self.context, replace(data, base=data.base[:rows]) if rows else data)

    def _known(self, own: Stand) -> Graph:
        search = partial(graphs.neighbours, own.data, self.options.queries)
        return self.context.shared.once((own, "graph"), search)

    def _graph(self, own: Stand, device: str) -> Timing:
        """Two parts judge this one measurement."""
        flash, known = Statements(self.context, own.keyed()), self._known(own)
        call = graph_call(flash.table.index, "true")
        reach = partial(flash.reach, call, device, known, RECALL, FROM_DEFAULT)
        return self.context.shared.once((own, "graph", device), reach)

    def _graph_beside_pytorch(self, name: str, seconds: float, times: float | None) -> None:
        device, own, peer = self.context.accelerator(), self._embeddings(name), None
        known, timing = self._known(own), self._graph(own, device)
        self.section.about = about(own.data, len(known.truth))
        with self.attempt("PyTorch"):
            taken, ids, label = pytorch.graph(own.data.base, device == "gpu")
            peer = Figure(taken, "s", f"{label}, recall {graph_recall(known, ids):.4f}")
            say(f"  {peer}")
        self.compare("kNN graph", device, times, timing, peer, RECALL)
        bound = on_gpu(device, under(seconds, "s"))
        self.section.judge("its time", bound, Figure(timing.count_seconds, "s"), None)

        small = Statements(self.context, own.keyed(), DEFAULT_MEMORY)
        taken = small.count_once(graph_call(small.table.index, "true"), device, timing.setting)
        measure = "the same, with `maintenance_work_mem` at 64 MB"
        self.section.judge(measure, faster(None), Figure(taken, "s"), peer)

    def _batch_stand(self, name: str) -> Stand:
        return stand.of(self.context, stand.data_set(self.context, name, batch=True))

    def _batch(self, name: str) -> tuple[Stand, Vectors, Statements]:
        own = self._batch_stand(name)
        queries = _held_out(own.data)
        self.section.about = (
            f"{len(queries):,} held-out queries on {about(own.data, len(own.data.queries))}"
        )
        table = own.keyed()
        return own, queries, Statements(self.context, table.asking("batch", tuples(table, queries)))

    def _lateral(
        self,
        peer: Stand,
        queries: Vectors,
        known: Answered,
        level: float,
        scaled_to: int,
        connections: int,
    ) -> Figure:
        table, own = peer.indexed("hnsw"), isinstance(known, Graph)
        table = table.asking("batch", tuples(table, queries))
        curve = lateral.curve(self.context, table, known, level, own=own, connections=connections)
        self.section.raw[f"hnsw, connections={connections}"] = [asdict(point) for point in curve]
        level = min(level, max(point.recall for point in curve))
        micros = recall.micros_at(curve, level)
        assert micros is not None
        where = "one connection" if connections == 1 else f"{connections} connections"
        label = f"HNSW with LATERAL, {where}, recall {level:.4f}"
        figure = Figure(micros * scaled_to / 1e6, "s", label)
        say(f"  {figure}")
        return figure


def _held_out(data: DenseSet) -> Vectors:
    """The batch.  It begins with the queries whose answers are known."""
    assert data.spare is not None
    return np.concatenate([data.queries, data.spare])


def _batch_call(table: Table) -> str:
    arguments = f"'SELECT id, v FROM {table.queries}', {K}, metric => '{table.metric}'"
    return f"flash_search_batch('{table.index}', {arguments})"


def _lateral_join(table: Table) -> str:
    distance = f"v {OPERATORS[table.metric]} q.v"
    nearest = f"SELECT id, {distance} AS distance FROM {table.name} ORDER BY {distance} LIMIT {K}"
    return f"(SELECT q.id AS query_id, n.* FROM {table.queries} q, LATERAL ({nearest}) n) AS joined"
