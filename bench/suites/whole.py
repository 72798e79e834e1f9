"""Whole-table work in one statement: kNN graphs, batches, pairs and groups, beside their peers."""

import argparse
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bench import recall
from bench.common import Array, BenchError, K, Unavailable, say
from bench.context import Context, positive
from bench.copyformat import CHUNK_ROWS, dense_tuples, sparse_tuples, text_tuples
from bench.data import graphs, texts, vectors
from bench.data.graphs import Graph, Pairs
from bench.data.texts import SparseSet
from bench.data.vectors import DenseSet
from bench.peers import lateral, minhash, published, pytorch
from bench.recall import Answered, Point
from bench.report import Figure, Section, Target, at_least, faster
from bench.statements import Statements, Timing
from bench.table import Table

PARTS = ("graph", "lateral", "batch-cpu", "batch-gpu", "published", "pairs", "growth")
DEVICES = {"cpu": "the CPU", "gpu": "the GPU", "opencl": "any OpenCL device"}

RECALL = 0.95
FROM_DEFAULT = (0.95, 0.98, 0.99, 0.999)  # values of flash.recall, tried in turn
FROM_BELOW = (0.8, 0.9, *FROM_DEFAULT)
FROM_LOWEST = (0.1, 0.3, 0.5, 0.7, *FROM_BELOW)
PAIRS_RECALL = 0.99
MOST_EQUAL_RECALL = 0.99  # beyond it, a few queries would decide the time of HNSW

BATCH = 10_000  # also the sample of a graph's rows that LATERAL is timed on
DISTANCE = 0.2
PAIRS_SAMPLE = 4  # times --queries, since most rows are in no pair
GROWTH = 10

SHINGLES = "flash_shingles(v, 3, 'character', false)"
NO_TARGET = Target("", None)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="only these, in this order")
    add("--devices", nargs="+", choices=DEVICES, default=("cpu", "gpu"), help="only these")
    add("--batch-set", default="sift", help="the dense data set of the batches (default: sift)")
    add("--flash-peer", type=Path, metavar="PROGRAM", help="runs the published FLASH")
    add("--sample", type=positive, help="time FLASH, datasketch and rensa on so many rows")
    add("--exact-sample", type=positive, help="time the exact graph of source on so many rows")
    add("--hnsw-rows", type=positive, help="in the part lateral, give HNSW only so many rows")
    add("--timeout", type=positive, default=3600, help="seconds for one call of a flash function")


def run(context: Context) -> None:
    with context.cluster("devices", 0, ["flash"]):
        suite = Suite(context)
    for part in context.options.parts:
        say(part)
        context.report.sections.append(Section(part, ""))
        with suite.attempt(part):
            getattr(suite, f"measure_{part.replace('-', '_')}")()
    if suite.failures:
        raise BenchError(f"these failed: {'; '.join(suite.failures)}")


class Suite:
    """A method for each part.  It adds its rows to the report's last section."""

    def __init__(self, context: Context) -> None:
        self.context, self.options = context, context.options
        self.failures: list[str] = []

    @property
    def section(self) -> Section:
        return self.context.report.sections[-1]

    @contextmanager
    def attempt(self, measure: str) -> Iterator[None]:
        """Whatever goes wrong here is reported, and the run goes on."""
        try:
            yield
        except Unavailable as reason:
            say(f"  skipped {measure}: {reason}")
            self.section.remark(measure, NO_TARGET, f"skipped: {reason}")
        except Exception as error:  # noqa: BLE001
            say(f"  failed: {error if isinstance(error, BenchError) else traceback.format_exc()}")
            cause = str(error).partition("\n")[0] or type(error).__name__
            self.section.remark(measure, NO_TARGET, f"**failed**: {cause}")
            self.failures.append(measure)
        self.context.report.write(self.options.out)

    def measure_graph(self) -> None:
        device, peer = self._accelerator(), None
        with self.attempt("PyTorch"):
            seconds, ids, name = pytorch.graph(self._sentences.base, device == "gpu")
            peer = Figure(seconds, "s", name)
            say(f"  {peer}")
        data, known, timing = self._sentence_graph
        self.section.about = _about(data, len(known.truth))
        if peer:
            peer = replace(peer, label=f"{peer.label}, recall {_graph_recall(known, ids):.4f}")
        self._compare("kNN graph, `exact => false`", device, 2, timing, peer, RECALL)

    def measure_lateral(self) -> None:
        device = self._accelerator()
        if "graph" in self.failures:
            raise Unavailable("flash's graph failed")
        data, known, timing = self._sentence_graph
        rows, fewer = len(data.base), replace(data, base=data.base[: self.options.hnsw_rows])
        queries = fewer.base[:BATCH]
        self.section.about = (
            f"{_about(data, len(known.truth))} pgvector is timed on {len(queries):,} rows'"
            " searches, and scaled to all."
        )
        if len(fewer.base) < rows:
            self.section.about += f" Its index holds {len(fewer.base):,} rows, which favours it."
            known = graphs.neighbours(fewer, len(known.truth))
        curve, built = lateral.curve(self.context, fewer, queries, known, RECALL, own=True)
        peer = self._lateral_at(curve, built, RECALL, rows)
        self._compare("kNN graph, `exact => false`", device, 30, timing, peer, RECALL)

    def measure_batch_cpu(self) -> None:
        data, queries = self._batch()
        with self._dense(data, queries, lambda: data.truth) as flash:
            flash.build("cpu")
            timings = {
                exact: flash.reach(_batch_call(data, exact), "cpu", data, RECALL, FROM_LOWEST)
                for exact in ("true", "false")
            }
        curve: list[Point] = []
        level = min(timings["true"].recall or RECALL, MOST_EQUAL_RECALL)
        with self.attempt("pgvector"):
            curve, built = lateral.curve(self.context, data, queries, data, level, own=False)
        peer = self._lateral_at(curve, built, level, len(queries)) if curve else None
        self._compare("batch", "cpu", 10, timings["true"], peer, RECALL)
        self._compare("batch, `exact => false`", "cpu", None, timings["false"], None)

    def measure_batch_gpu(self) -> None:
        device = self._accelerator()
        data, queries = self._batch()
        call, measure = _batch_call(data, "false"), "batch, `exact => false`"
        with self._dense(data, queries, lambda: data.truth) as flash:
            flash.build(device)
            cpu = flash.reach(call, "cpu", data, RECALL, FROM_DEFAULT)
            self._compare(measure, "cpu", None, cpu, None)
            timing = flash.reach(call, device, data, RECALL, FROM_DEFAULT)
        peer = Figure(cpu.count_seconds, "s", f"flash on {self.context.cores} cores")
        self._compare(measure, device, 10, timing, peer, RECALL)

    def measure_published(self) -> None:
        data = texts.load(self.context.store, "source", "jaccard", rows=self.options.rows)
        rows = len(data.base)
        timed = min(self.options.sample or rows, rows)
        with ThreadPoolExecutor() as pool:
            answering = pool.submit(graphs.neighbours, data, min(self.options.queries, timed))
            with self._sets(data) as flash:
                known, peer = answering.result(), None
                self.section.about = _about(data, len(known.truth))
                with self.attempt("the published FLASH"):
                    peer = self._published(data, known, timed)
                for device in self.options.devices:
                    with self.attempt(f"kNN graph on {DEVICES[device]}"):
                        self._graph_of_sets(flash, self._present(device), known, peer)

    def measure_pairs(self) -> None:
        data = texts.load(self.context.store, "source", "jaccard", rows=self.options.rows)
        documents = texts.documents(data)
        sample = min(PAIRS_SAMPLE * self.options.queries, len(documents))
        true = graphs.pairs(data, sample, DISTANCE)
        self.section.about = (
            f"`source` as {len(documents):,} texts. An exact search finds {len(true):,} pairs"
            f" within {DISTANCE} that hold one of the first {sample:,} rows; those are scored."
        )
        if not true:
            raise Unavailable(f"no two rows are within {DISTANCE}")
        peers: dict[str, Figure] = {}
        for name in minhash.PEERS:
            with self.attempt(name):
                peers[name] = self._minhash(name, documents, true, sample)

        size = sum(map(len, documents)) // 2
        with self._loaded("texts", size, "text", "jaccard", text_tuples(documents)) as flash:
            for device in self.options.devices:
                with self.attempt(f"groups and pairs on {DEVICES[device]}"):
                    self._text_to_groups(flash, self._present(device), peers)
                    self._pairs(flash, device, true, sample)

    def measure_growth(self) -> None:
        data = texts.load(self.context.store, "pieces", "jaccard", rows=self.options.rows)
        sizes = (len(data.base) // GROWTH, len(data.base))
        self.section.about = f"`flash_duplicates` within {DISTANCE}, on `pieces` as `integer[]`."
        call = f"flash_duplicates('items_index', {DISTANCE})"
        earlier: dict[str, Figure] = {}
        for rows in sizes:
            with self._sets(replace(data, base=data.base.rows(0, rows))) as flash:
                for device in self.options.devices:
                    measure = f"groups of {rows:,} rows"
                    with self.attempt(f"{measure} on {DEVICES[device]}"):
                        flash.build(self._present(device))
                        timing = flash.time(call, device, RECALL)
                        self._compare(measure, device, None, timing, None)
                        own = Figure(timing.count_seconds, "s", f"{rows:,} rows")
                        if device in earlier:
                            target = Target("at most 15×", lambda r: r <= 15, lambda a, b: a / b)
                            self._judge(
                                f"growth on {DEVICES[device]}", target, own, earlier[device]
                            )
                        earlier[device] = own

    @cached_property
    def _sentences(self) -> DenseSet:
        return vectors.load(self.context.store, "sentences", rows=self.options.rows)

    @cached_property
    def _sentence_graph(self) -> tuple[DenseSet, Graph, Timing]:
        """Two parts judge this one measurement."""
        data, device = self._sentences, self._accelerator()
        with ThreadPoolExecutor() as pool:
            answering = pool.submit(graphs.neighbours, data, self.options.queries)
            with self._dense(data, data.queries, answering.result) as flash:
                self.section.raw["build_s"] = flash.build(device)
                known = answering.result()
                timing = flash.reach(_graph_call("false"), device, known, RECALL, FROM_DEFAULT)
        return data, known, timing

    def _batch(self) -> tuple[DenseSet, Array]:
        """The data set less its last rows, and the batch: the held-out queries, then those rows."""
        options = self.options
        data = vectors.load(
            self.context.store, options.batch_set, rows=options.rows, queries=options.queries
        )
        kept = len(data.base) - min(max(BATCH - len(data.queries), 0), len(data.base) // 10)
        queries = np.concatenate([data.queries, data.base[kept:]])
        data = replace(data, base=data.base[:kept])
        about = _about(data, len(data.queries))
        self.section.about = f"{len(queries):,} held-out queries on {about}"
        return data, queries

    def _lateral_at(self, curve: list[Point], built: float, level: float, queries: int) -> Figure:
        self.section.raw["hnsw"] = {"build_s": built, "curve": [asdict(point) for point in curve]}
        level = min(level, max(point.recall for point in curve))
        micros = recall.micros_at(curve, level)
        assert micros is not None
        label = f"HNSW with LATERAL, {self.context.cores} connections, recall {level:.4f}"
        return Figure(micros * queries / 1e6, "s", label)

    def _published(self, data: SparseSet, known: Graph, timed: int) -> tuple[Figure, float, float]:
        """The time of FLASH's searches, that of its build, and its recall."""
        if not self.options.flash_peer:
            raise Unavailable("no `--flash-peer` was given")
        built, searched, ids = published.graph(self.options.flash_peer, data.base, timed)
        reached = _graph_recall(known, ids)
        label = f"FLASH, recall {reached:.4f}{_scaled(timed, len(data.base))}"
        peer = Figure(searched * len(data.base) / timed, "s", label)
        say(f"  {peer}, built in {built:.2f} s")
        return peer, built, reached

    def _graph_of_sets(
        self, flash: Statements, device: str, known: Graph, peer: tuple[Figure, float, float] | None
    ) -> None:
        built = flash.build(device)
        if peer:
            searched, peer_built, level = peer
            times, measure = 8, "kNN graph at FLASH's recall, `exact => false`"
            if device != "cpu":
                level += 1 / known.truth.size  # one more hit
                times, measure = 20, "kNN graph above FLASH's recall, `exact => false`"
            timing = flash.reach(_graph_call("false"), device, known, level, FROM_LOWEST)
            self._compare(measure, device, times, timing, searched, level)
            own = Figure(built + timing.count_seconds, "s")
            both = Figure(peer_built + searched.value, "s", "FLASH")
            self._judge("the same, with both sides' builds", faster(None), own, both)

        beside = peer[0] if peer else None
        timing = flash.reach(_graph_call("false"), device, known, RECALL, [RECALL])
        self._compare("kNN graph, `exact => false`", device, None, timing, beside)
        if (timing.recall or 0) >= RECALL:
            return

        # The estimates' own error keeps them below this recall.
        rows = len(known.data.base)
        timed = min(max(self.options.exact_sample or rows, len(known.truth)), rows)
        call = _graph_call(f"true, sources => 'id < {timed}'" if timed < rows else "true")
        timing = flash.reach(call, device, known, RECALL, FROM_BELOW).scaled(rows / timed)
        measure = f"kNN graph for recall {RECALL}, `exact => true`{_scaled(timed, rows)}"
        self._compare(measure, device, None, timing, beside)

    def _minhash(self, name: str, documents: Sequence[bytes], true: Pairs, sample: int) -> Figure:
        some = documents[: self.options.sample]
        result = minhash.group(name, some, 1 - DISTANCE, self.context.cores)
        found = {(a, b) for a, b in result.pairs.tolist() if a < sample}
        true = {(a, b) for a, b in true if b < len(some)}
        label = (
            f"{result.name}{_scaled(len(some), len(documents))}; finds {len(found & true):,} of"
            f" {len(true):,} true pairs, and {len(found - true):,} false"
        )
        peer = Figure(result.seconds * len(documents) / len(some), "s", label)
        say(f"  {peer}")
        return peer

    def _text_to_groups(self, flash: Statements, device: str, peers: dict[str, Figure]) -> None:
        built = flash.build(device, SHINGLES)
        for exact in ("true", "false"):
            call = f"flash_duplicates('items_index', {DISTANCE}, exact => {exact})"
            timing = flash.time(call, device, PAIRS_RECALL)
            self._compare(f"groups, `exact => {exact}`", device, None, timing, None)
            own = Figure(built + timing.count_seconds, "s", f"{built:.3g} s of it to index")
            measure = f"from text to groups, `exact => {exact}`, on {DEVICES[device]}"
            for name in minhash.PEERS:
                judged = (name, exact) == ("datasketch", "true") and device != "opencl"
                self._judge(measure, faster(10 if judged else None), own, peers.get(name))

    def _pairs(self, flash: Statements, device: str, true: Pairs, sample: int) -> None:
        timing = flash.time(f"flash_pairs('items_index', {DISTANCE})", device, PAIRS_RECALL)
        self._compare("pairs", device, None, timing, None)
        listed = flash.table.session.rows(
            f"SELECT least(a, b) AS a, greatest(a, b) AS b FROM found WHERE least(a, b) < {sample}"
        )
        hits = len(true & {(pair["a"], pair["b"]) for pair in listed})
        found = Figure(hits / len(true), label=f"{hits:,} of {len(true):,}")
        self._judge(f"share of the true pairs, on {DEVICES[device]}", at_least(0.99), found, None)
        false, none = Figure(len(listed) - hits, "pairs"), Target("none", lambda count: count == 0)
        self._judge(f"false or repeated pairs, on {DEVICES[device]}", none, false, None)

    def _compare(
        self,
        measure: str,
        device: str,
        times: float | None,
        timing: Timing,
        peer: Figure | None,
        level: float = 0,
    ) -> None:
        """Add both statements' times.  Below the recall `level`, no speed meets the target."""
        measure = f"{measure}, on {DEVICES[device]}"
        self.section.raw[measure] = asdict(timing)
        notes = [f"`flash.recall` {timing.setting}", f"{timing.rows:,} rows"]
        target = faster(None if device == "opencl" else times)
        if timing.recall is not None:
            notes.insert(0, f"recall {timing.recall:.4f}")
            if target.holds and timing.recall < level:
                text = f"{target.text}, at recall {level:.4g}"
                target = replace(target, text=text, holds=lambda _: False)
        self._judge(measure, target, Figure(timing.count_seconds, "s", ", ".join(notes)), peer)
        stored = Figure(timing.store_seconds, "s")
        brief = replace(peer, label="") if peer else None
        self._judge("the same, by CREATE TABLE AS", faster(None), stored, brief)

    def _judge(self, measure: str, target: Target, own: Figure, peer: Figure | None) -> None:
        self.section.judge(measure, target, own, peer)
        row = self.section.rows[-1]
        say(f"  {measure}: {own} | {peer or 'no peer'} | {row.ratio_text} {row.verdict}")
        self.context.report.write(self.options.out)

    def _present(self, device: str) -> str:
        if device == "gpu" and not self.context.has_gpu:
            raise Unavailable("no GPU")
        return device

    def _accelerator(self) -> str:
        for device in self.options.devices:
            if device != "cpu":
                return self._present(device)
        raise Unavailable("`--devices` names only the CPU")

    @contextmanager
    def _dense(
        self, data: DenseSet, queries: Array, answer: Callable[[], object]
    ) -> Iterator[Statements]:
        """The exact search runs while the rows are loaded, and ends before anything is timed."""
        rows, held = dense_tuples(data.base, "real[]"), dense_tuples(queries, "real[]")
        with ThreadPoolExecutor() as pool:
            answering = pool.submit(answer)
            size = data.base.nbytes // 2
            with self._loaded(data.name, size, "real[]", data.metric, rows, held) as flash:
                answering.result()
                yield flash

    @contextmanager
    def _sets(self, data: SparseSet) -> Iterator[Statements]:
        def tuples() -> Iterator[bytes]:
            for i in range(0, len(data.base), CHUNK_ROWS):
                chunk = data.base.rows(i, i + CHUNK_ROWS)
                yield from sparse_tuples(chunk.indptr, chunk.indices, None, texts.DIMENSIONS, i)

        name, size = f"{data.name}-{len(data.base)}", data.base.indices.nbytes // 2
        with self._loaded(name, size, "integer[]", data.metric, tuples()) as flash:
            yield flash

    @contextmanager
    def _loaded(
        self,
        name: str,
        data_bytes: int,
        column_type: str,
        metric: str,
        rows: Iterator[bytes],
        queries: Iterator[bytes] | None = None,
    ) -> Iterator[Statements]:
        """A server with the table `items`, whose values are not compressed."""
        with self.context.cluster(name, data_bytes, ["flash"]) as (server, session):
            table = Table(server, session, "items", column_type, metric)
            table.create(queries or iter(()), workers=self.context.cores - 1)
            session.execute("ALTER TABLE items ALTER v SET STORAGE EXTERNAL")
            table.load(rows)
            session.execute("ALTER TABLE items ADD PRIMARY KEY (id)")
            say(f"  loaded {name}")
            yield Statements(self.context, table)


def _graph_call(exact: str) -> str:
    return f"flash_knn_graph('items_index', {K}, exact => {exact})"


def _batch_call(data: DenseSet, exact: str) -> str:
    arguments = f"'SELECT id, v FROM items_queries', {K}, metric => '{data.metric}'"
    return f"flash_search_batch('items_index', {arguments}, exact => {exact})"


def _graph_recall(known: Answered, ids: Array) -> float:
    """For a peer, whose lists may hold the row itself."""
    lists = ids[: len(known.truth)].tolist()
    others = [[i for i in found if i != row] for row, found in enumerate(lists)]
    return float(recall.recalls(known, others).mean())


def _about(data: DenseSet | SparseSet, sample: int) -> str:
    return (
        f"`{data.name}`: {len(data.base):,} rows, by {data.metric} distance, k = {K}."
        f" Recall is against an exact search for {sample:,} of the queries."
    )


def _scaled(timed: int, rows: int) -> str:
    return f", scaled from {timed:,} rows" if timed < rows else ""
