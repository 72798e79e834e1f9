"""The kNN graph, the pairs and the groups of sets, beside FLASH and libraries for pairs."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial

from bench import sparse_table
from bench.common import Unavailable, say
from bench.context import DEVICES
from bench.copyformat import element_tuples, text_tuples
from bench.data import edits, graphs, keywords, texts
from bench.data.graphs import Graph, Pairs
from bench.data.sparse import SparseSet
from bench.peers import all_pairs, minhash, published
from bench.report import NO_TARGET, Figure, Target, at_least, faster, growth, under
from bench.statements import Statements
from bench.suites.whole.parts import (
    FROM_BELOW,
    FROM_DEFAULT,
    FROM_LOWEST,
    RECALL,
    Parts,
    about,
    graph_call,
    graph_recall,
)
from bench.table import Table

INDEX = "items_index"
DISTANCE = 0.2
PAIRS_RECALL = 0.99
PAIRS_SAMPLE = 4  # times --queries, since most rows are in no pair
GROWTH = 10
GROUPS = {"size": 50, "group": 20, "kept": 40}
GROUPS_ROWS = 100_000
GRAPH_SETTINGS = {"with default settings": FROM_DEFAULT[:1], f"at recall {RECALL}": FROM_BELOW}
ONE_CORE = {**sparse_table.ONE_THREAD, "max_parallel_maintenance_workers": 0}
SHINGLES = "flash_shingles(v, 3, 'character', false)"


class SparseParts(Parts):
    def set_up(self, part: str) -> None:
        if part in ("published", "source-graph"):
            data = texts.load(self.context.store, "source", "jaccard", rows=self.options.rows)
            self.context.together([partial(self._known, data), partial(self._source, data)])

    def measure_published(self) -> None:
        data = texts.load(self.context.store, "source", "jaccard", rows=self.options.rows)
        known, flash, peer = self._known(data), self._source(data), None
        self.section.about = about(data, len(known.truth))
        with self.attempt("the published FLASH"):
            peer = self._published(data, known, self._timed(data))
        for device in self.options.devices:
            with self.attempt(f"kNN graph on {DEVICES[device]}"):
                self._graph_of_sets(flash, self.context.present(device), known, peer)

    def measure_source_graph(self) -> None:
        data = texts.load(self.context.store, "source", "jaccard", rows=self.options.rows)
        known = self._known(data)
        self.section.about = about(data, len(known.truth))
        self._timed_graphs(self._source(data), known, self._on_cores(16, 10), under(2, "s"))

    def measure_groups_graph(self) -> None:
        data = edits.similar_groups(self.context.store, self.options.rows or GROUPS_ROWS, **GROUPS)
        known = self._known(data)
        self.section.about = about(data, len(known.truth))
        with self._sets(data) as flash:
            self._timed_graphs(flash, known, self._on_cores(2, 3), NO_TARGET)

    def measure_exact_pairs(self) -> None:
        """Both sides have one thread, and both times include the building of an index."""
        data = keywords.load(self.context.store, "jaccard", rows=self.options.rows)
        sample = min(self.options.queries, len(data.base))
        true = graphs.pairs(data, sample, DISTANCE)
        self.section.about = (
            f"`{data.name}` as {len(data.base):,} sets. An exact search finds {len(true):,} pairs"
            f" within {DISTANCE} that hold one of the first {sample:,} rows; those are scored."
        )
        with self._sets(data) as loaded:
            flash = replace(loaded, settings=ONE_CORE)
            built = flash.build("cpu")
            timing = flash.time(f"flash_pairs('{INDEX}', {DISTANCE})", "cpu", 1)
            self.compare("pairs, on one thread", "cpu", None, timing, None)
            self._score_pairs(flash, "cpu", true, sample, 1)

        found = all_pairs.count(data.base, 1 - DISTANCE, self.options.peer_seconds)
        notes = f"{found.pairs:,} pairs" + ("" if found.whole else " when it was stopped")
        peer = Figure(found.seconds, "s", f"{found.name}, {notes}")
        label = f"{timing.rows:,} pairs; {built:.3g} s of it to index"
        own = Figure(built + timing.count_seconds, "s", label)
        measure = "from sets to pairs" + ("" if found.whole else ", as a lower bound of the ratio")
        self.section.judge(measure, faster(10), own, peer)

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
        rows = text_tuples(text.decode("latin-1") for text in documents)  # a character for a byte
        with self._loaded("texts", size, "text", "jaccard", rows) as flash:
            for device in self.options.devices:
                with self.attempt(f"groups and pairs on {DEVICES[device]}"):
                    self._text_to_groups(flash, self.context.present(device), peers)
                    self._pairs(flash, device, true, sample)

    def measure_growth(self) -> None:
        data = texts.load(self.context.store, "pieces", "jaccard", rows=self.options.rows)
        sizes = (len(data.base) // GROWTH, len(data.base))
        self.section.about = f"`flash_duplicates` within {DISTANCE}, on `pieces` as `integer[]`."
        call = f"flash_duplicates('{INDEX}', {DISTANCE})"
        earlier: dict[str, Figure] = {}
        for rows in sizes:
            with self._sets(replace(data, base=data.base.rows(0, rows))) as flash:
                for device in self.options.devices:
                    measure = f"groups of {rows:,} rows"
                    with self.attempt(f"{measure} on {DEVICES[device]}"):
                        flash.build(self.context.present(device))
                        timing = flash.time(call, device, RECALL)
                        self.compare(measure, device, None, timing, None)
                        own = Figure(timing.count_seconds, "s", f"{rows:,} rows")
                        if device in earlier:
                            self.section.judge(
                                f"growth on {DEVICES[device]}", growth(15), own, earlier[device]
                            )
                        earlier[device] = own

    def _published(self, data: SparseSet, known: Graph, timed: int) -> tuple[Figure, float, float]:
        """The time of FLASH's searches, that of its build, and its recall."""
        if not self.options.flash_peer:
            raise Unavailable("no `--flash-peer` was given")
        built, searched, ids = published.graph(self.options.flash_peer, data.base, timed)
        reached = graph_recall(known, ids)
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
            timing = flash.reach(graph_call(INDEX, "false"), device, known, level, FROM_LOWEST)
            self.compare(measure, device, times, timing, searched, level)
            own = Figure(built + timing.count_seconds, "s")
            both = Figure(peer_built + searched.value, "s", "FLASH")
            self.section.judge("the same, with both sides' builds", faster(None), own, both)

        self._graph_at_recall(flash, device, known, peer[0] if peer else None)

    def _on_cores(self, cores: int, seconds: float) -> Target:
        """A target that is set for a number of cores is not judged on another."""
        target = replace(under(seconds, "s"), text=f"under {seconds:g} s on {cores} cores")
        return target if self.context.cores == cores else replace(target, holds=None)

    def _timed_graphs(self, flash: Statements, known: Graph, cpu: Target, gpu: Target) -> None:
        """With default settings, and with the least flash.recall that delivers RECALL."""
        call = graph_call(INDEX, "true")
        for device in self.options.devices:
            with self.attempt(f"kNN graph on {DEVICES[device]}"):
                built = flash.build(self.context.present(device))
                self.section.judge(
                    f"time to index on {DEVICES[device]}", NO_TARGET, Figure(built, "s"), None
                )
                for when, settings in GRAPH_SETTINGS.items():
                    timing = flash.reach(call, device, known, RECALL, settings)
                    target = cpu if device == "cpu" else gpu
                    self.judge(f"kNN graph {when}", device, target, timing, None, RECALL)

    def _graph_at_recall(
        self, flash: Statements, device: str, known: Graph, beside: Figure | None
    ) -> None:
        timing = flash.reach(graph_call(INDEX, "false"), device, known, RECALL, [RECALL])
        self.compare("kNN graph, `exact => false`", device, None, timing, beside)
        if (timing.recall or 0) >= RECALL:
            return

        # The estimates' own error keeps them below this recall.
        rows = len(known.data.base)
        timed = min(max(self.options.exact_sample or rows, len(known.truth)), rows)
        call = graph_call(INDEX, f"true, sources => 'id < {timed}'" if timed < rows else "true")
        timing = flash.reach(call, device, known, RECALL, FROM_BELOW).scaled(rows / timed)
        measure = f"kNN graph for recall {RECALL}, `exact => true`{_scaled(timed, rows)}"
        self.compare(measure, device, None, timing, beside)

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
            call = f"flash_duplicates('{INDEX}', {DISTANCE}, exact => {exact})"
            timing = flash.time(call, device, PAIRS_RECALL)
            self.compare(f"groups, `exact => {exact}`", device, None, timing, None)
            own = Figure(built + timing.count_seconds, "s", f"{built:.3g} s of it to index")
            measure = f"from text to groups, `exact => {exact}`, on {DEVICES[device]}"
            for name in minhash.PEERS:
                judged = (name, exact) == ("datasketch", "true") and device != "opencl"
                self.section.judge(measure, faster(10 if judged else None), own, peers.get(name))

    def _pairs(self, flash: Statements, device: str, true: Pairs, sample: int) -> None:
        timing = flash.time(f"flash_pairs('{INDEX}', {DISTANCE})", device, PAIRS_RECALL)
        self.compare("pairs", device, None, timing, None)
        self._score_pairs(flash, device, true, sample, PAIRS_RECALL)

    def _score_pairs(
        self, flash: Statements, device: str, true: Pairs, sample: int, level: float
    ) -> None:
        listed = flash.table.session.rows(
            f"SELECT least(a, b) AS a, greatest(a, b) AS b FROM found WHERE least(a, b) < {sample}"
        )
        hits = len(true & {(pair["a"], pair["b"]) for pair in listed})
        found = Figure(hits / len(true) if true else 1, label=f"{hits:,} of {len(true):,}")
        self.section.judge(
            f"share of the true pairs, on {DEVICES[device]}", at_least(level), found, None
        )
        false, none = Figure(len(listed) - hits, "pairs"), Target("none", lambda count: count == 0)
        self.section.judge(f"false or repeated pairs, on {DEVICES[device]}", none, false, None)

    def _timed(self, data: SparseSet) -> int:
        return min(self.options.sample or len(data.base), len(data.base))

    def _known(self, data: SparseSet) -> Graph:
        sample = min(self.options.queries, self._timed(data))
        search = partial(graphs.neighbours, data, sample)
        return self.context.shared.once((data.name, "graph", sample), search)

    def _source(self, data: SparseSet) -> Statements:
        shared = self.context.shared
        return shared.once("source", lambda: shared.resources.enter_context(self._sets(data)))

    def _sets(self, data: SparseSet) -> AbstractContextManager[Statements]:
        name, size = f"{data.name}-{len(data.base)}", sparse_table.data_bytes(data)
        return self._loaded(name, size, "integer[]", data.metric, element_tuples(data, data.base))

    @contextmanager
    def _loaded(
        self, name: str, data_bytes: int, column_type: str, metric: str, rows: Iterator[bytes]
    ) -> Iterator[Statements]:
        """A server with the table `items`, whose values are not compressed."""
        with self.context.cluster(name, data_bytes, ["flash"]) as (server, session):
            table = Table(server, session, "items", column_type, metric)
            table.create(iter(()), workers=self.context.cores - 1)
            session.execute("ALTER TABLE items ALTER v SET STORAGE EXTERNAL")
            table.load(rows)
            session.execute("ALTER TABLE items ADD PRIMARY KEY (id)")
            self.context.together([partial(self.context.start_device, server)])
            say(f"  loaded {name}")
            yield Statements(self.context, table)


def _scaled(timed: int, rows: int) -> str:
    return f", scaled from {timed:,} rows" if timed < rows else ""
