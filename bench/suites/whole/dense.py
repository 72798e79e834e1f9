"""The kNN graph of sentences and the batch of dense queries, beside PyTorch and pgvector."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np

from bench import recall, stand
from bench.common import K, Vectors, say
from bench.context import Work
from bench.data import graphs
from bench.data.graphs import Graph
from bench.data.vectors import BATCH, DenseSet
from bench.peers import lateral, pytorch
from bench.recall import Answered
from bench.report import Figure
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
from bench.table import Table

MOST_EQUAL_RECALL = 0.99  # beyond it, a few queries would decide the time of HNSW
GRAPH = "kNN graph, `exact => false`"


class DenseParts(Parts):
    _graph_timing: Timing | None = None  # two parts judge this one measurement

    def set_up(self, part: str) -> None:
        if part in ("graph", "lateral", "batch-gpu"):
            self.context.accelerator()  # without one, nothing is worth loading
        if part in ("graph", "lateral"):
            own = self._sentences()
            work: list[Work] = []
            if not self._graph_timing:
                work += [partial(self._known, own), *own.set_up(["flash"])]
            if part == "lateral":
                peer = self._sentences(self.options.hnsw_rows)
                work += [partial(self._known, peer), *peer.set_up(["hnsw"])]
            self.context.together(work)
        elif part in ("batch-cpu", "batch-gpu"):
            indexes = ["flash", "hnsw"] if part == "batch-cpu" else ["flash"]
            self.context.together(self._batch_stand().set_up(indexes))

    def measure_graph(self) -> None:
        device, own, peer = self.context.accelerator(), self._sentences(), None
        known = self._known(own)
        self.section.about = about(own.data, len(known.truth))
        with self.attempt("PyTorch"):
            seconds, ids, name = pytorch.graph(own.data.base, device == "gpu")
            peer = Figure(seconds, "s", f"{name}, recall {graph_recall(known, ids):.4f}")
            say(f"  {peer}")
        self.compare(GRAPH, device, 2, self._graph(device), peer, RECALL)

    def measure_lateral(self) -> None:
        device, data = self.context.accelerator(), self._sentences().data
        fewer = self._sentences(self.options.hnsw_rows)
        known, queries = self._known(fewer), fewer.data.base[:BATCH]
        self.section.about = (
            f"{about(data, len(known.truth))} pgvector is timed on {len(queries):,} rows'"
            " searches, and scaled to all."
        )
        if (held := len(fewer.data.base)) < len(data.base):
            self.section.about += f" Its index holds {held:,} rows, which favours it."
        peer = self._lateral(fewer, queries, known, RECALL, len(data.base))
        say(f"  {peer}")
        self.compare(GRAPH, device, 30, self._graph(device), peer, RECALL)

    def measure_batch_cpu(self) -> None:
        self.context.present("cpu")
        own, queries, flash = self._batch()
        exact, estimated = (
            flash.reach(_batch_call(flash.table, exact), "cpu", own.data, RECALL, FROM_LOWEST)
            for exact in ("true", "false")
        )
        peer, level = None, min(exact.recall or RECALL, MOST_EQUAL_RECALL)
        with self.attempt("pgvector"):
            peer = self._lateral(own, queries, own.data, level, len(queries))
        self.compare("batch", "cpu", 10, exact, peer, RECALL)
        self.compare("batch, `exact => false`", "cpu", None, estimated, None)

    def measure_batch_gpu(self) -> None:
        device = self.context.accelerator()
        own, _, flash = self._batch()
        call, measure = _batch_call(flash.table, "false"), "batch, `exact => false`"
        cpu = flash.reach(call, "cpu", own.data, RECALL, FROM_DEFAULT)
        self.compare(measure, "cpu", None, cpu, None)
        timing = flash.reach(call, device, own.data, RECALL, FROM_DEFAULT)
        peer = Figure(cpu.count_seconds, "s", f"flash on {self.context.cores} cores")
        self.compare(measure, device, 10, timing, peer, RECALL)

    def _sentences(self, rows: int | None = None) -> Stand:
        data = stand.data_set(self.context, "sentences")
        return stand.of(self.context, replace(data, base=data.base[:rows]) if rows else data)

    def _known(self, own: Stand) -> Graph:
        search = partial(graphs.neighbours, own.data, self.options.queries)
        return self.context.shared.once((own, "graph"), search)

    def _graph(self, device: str) -> Timing:
        if not self._graph_timing:
            own = self._sentences()
            flash = Statements(self.context, self._keyed(own))
            call = graph_call(flash.table.index, "false")
            self._graph_timing = flash.reach(call, device, self._known(own), RECALL, FROM_DEFAULT)
        return self._graph_timing

    def _keyed(self, own: Stand) -> Table:
        """flash's table, with the primary key that names its rows."""
        table = own.indexed("flash")
        add_key = partial(table.session.execute, f"ALTER TABLE {table.name} ADD PRIMARY KEY (id)")
        self.context.shared.once((own, "key"), add_key)
        return table

    def _batch_stand(self) -> Stand:
        data = stand.data_set(self.context, self.options.batch_set, batch=True)
        return stand.of(self.context, data)

    def _batch(self) -> tuple[Stand, Vectors, Statements]:
        own = self._batch_stand()
        queries = _held_out(own.data)
        self.section.about = (
            f"{len(queries):,} held-out queries on {about(own.data, len(own.data.queries))}"
        )
        table = self._keyed(own)
        return own, queries, Statements(self.context, table.asking("batch", tuples(table, queries)))

    def _lateral(
        self, peer: Stand, queries: Vectors, known: Answered, level: float, scaled_to: int
    ) -> Figure:
        table = peer.indexed("hnsw")
        table = table.asking("batch", tuples(table, queries))
        curve = lateral.curve(self.context, table, known, level, own=isinstance(known, Graph))
        self.section.raw["hnsw"] = [asdict(point) for point in curve]
        level = min(level, max(point.recall for point in curve))
        micros = recall.micros_at(curve, level)
        assert micros is not None
        label = f"HNSW with LATERAL, {self.context.cores} connections, recall {level:.4f}"
        return Figure(micros * scaled_to / 1e6, "s", label)


def _held_out(data: DenseSet) -> Vectors:
    """The batch.  It begins with the queries whose answers are known."""
    assert data.spare is not None
    return np.concatenate([data.queries, data.spare])


def _batch_call(table: Table, exact: str) -> str:
    arguments = f"'SELECT id, v FROM {table.queries}', {K}, metric => '{table.metric}'"
    return f"flash_search_batch('{table.index}', {arguments}, exact => {exact})"
