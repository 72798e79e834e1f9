"""Keyword search by BM25: flash beside GIN with ts_rank, pgvector's HNSW and three libraries."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bench import recall, sparse_table
from bench.common import K, Unavailable, say
from bench.context import DEVICES, Context, Work, duration, on_gpu
from bench.copyformat import element_tuples, text_tuples
from bench.data import keywords
from bench.data.sparse import SparseSet
from bench.peers import retrieval
from bench.report import NO_TARGET, Figure, Target, faster, under
from bench.search import Pass, Search
from bench.server import Server
from bench.session import Session, literal
from bench.sparse_table import ONE_PROCESS, ONE_THREAD, RECALL, millis
from bench.stand import HNSW_BYTES_PER_ROW
from bench.sweep import SWEEPS
from bench.table import FORCE_INDEX, Table

PARTS = ("size", "time", "gin", "hnsw", "libraries")
HNSW_SWEEP = replace(SWEEPS["hnsw"], values=(10, 40, 160, 400, 1000))
WITHIN_TWICE = Target("at most 2×", lambda ratio: ratio <= 2, lambda own, peer: own / peer)

ALL_WORDS = "plainto_tsquery('english', v)"
ANY_WORD = f"replace({ALL_WORDS}::text, ' & ', ' | ')::tsquery"
RANKED = f"SELECT id FROM words WHERE v @@ {{query}} ORDER BY ts_rank(v, {{query}}) DESC LIMIT {K}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="measure only these")
    add("--libraries", nargs="+", choices=retrieval.LIBRARIES, default=retrieval.LIBRARIES)
    add("--keep", type=Path, metavar="DIR", help="keep the cluster, with the peers' indexes")
    add("--peer-seconds", type=duration, default=10, help="end a pass of GIN after so long")


def set_up(context: Context) -> list[Work]:
    """Nothing: this suite has a server of its own."""
    return []


def run(context: Context) -> None:
    options = context.options
    data = keywords.load(context.store, "ip", rows=options.rows, queries=options.queries)
    size = 2 * sparse_table.data_bytes(data) + HNSW_BYTES_PER_ROW * len(data.base)
    with context.cluster(data.name, size, [], kept=options.keep) as (server, session):
        trial = Trial(context, data, server, session)
        for part in options.parts:
            say(f"{trial.section.name}: {part}")
            with context.attempt(trial.section.name, part):
                getattr(trial, f"measure_{part}")()


class Trial:
    """flash's table and index are new in every run.  A kept cluster may have those of the peers."""

    def __init__(self, context: Context, data: SparseSet, server: Server, session: Session) -> None:
        self.context, self.data, self.server, self.session = context, data, server, session
        self.options = context.options
        self.section = sparse_table.add_section(context, data)
        self.texts = keywords.texts(context.store, self.options.rows, self.options.queries)

        session.execute("""
            DROP TABLE IF EXISTS items, items_queries CASCADE;
            DROP EXTENSION IF EXISTS flash CASCADE;
            CREATE EXTENSION IF NOT EXISTS pg_prewarm""")
        context.install(session, "flash")
        self.table = sparse_table.load(context, server, session, data)
        self.built = Figure(sum(sparse_table.build(context, self.table)), "s")
        text = Table(server, session, "items", "text", data.metric)
        self.phrases = text.asking("phrases", text_tuples(self.texts.phrases))

    @cached_property
    def own(self) -> Pass:
        """flash on the CPU, with default settings and queries that are vectors already."""
        return self._time(self.table.loop(self.table.nearest("{query}")), "cpu")

    def measure_size(self) -> None:
        sparse_table.judge_size(self.section, self.table)
        self.section.judge("time to build and prewarm", NO_TARGET, self.built, None)

    def measure_time(self) -> None:
        self.session.execute(f"{keywords.COUNTS}; ANALYZE items_counts")
        from_text = self.phrases.loop(
            self.table.nearest(f"(SELECT {keywords.QUERY.format('{query}')})")
        )
        searches = {
            "from a vector": self.table.loop(self.table.nearest("{query}")),
            "from text": from_text,
            "from text, planned each time": replace(from_text, planned=True),
        }
        for device in self.context.devices():
            for form, search in searches.items():
                where, answers = f"{form}, on {DEVICES[device]}", self._time(search, device)
                sparse_table.judge_recall(self.section, where, self.data, answers)
                target = on_gpu(device, under(1, "ms"))
                self.section.judge(f"query time {where}", target, millis(answers), None)

    def measure_gin(self) -> None:
        """BM25 ranks the rows that have any of the words.  Asking for all is another search."""
        self._provide("GIN", "words", self._index_words)
        for form, tsquery, times in (("any word", ANY_WORD, 10), ("all words", ALL_WORDS, None)):
            search = Search(self.session, RANKED, self.phrases.queries, "tsquery", tsquery)
            with self.session.settings({**ONE_PROCESS, **FORCE_INDEX}):
                peer = search.time(
                    "Bitmap Index Scan", self.options.passes, self.options.peer_seconds
                )
            filled = np.mean([len(ids) == K for ids in peer.ids])
            agreed = recall.recalls(self.data, peer.ids).mean()
            label = f"GIN; {K} rows for {filled:.0%}; {agreed:.0%} of BM25's rows"
            figures = millis(self.own, count=len(peer.ids)), millis(peer, label)
            self.section.judge(f"query time beside `ts_rank`, {form}", faster(times), *figures)

    def measure_hnsw(self) -> None:
        if not self.session.rows("SELECT name FROM pg_available_extensions WHERE name = 'vector'"):
            raise Unavailable("pgvector is not installed")
        self.context.install(self.session, "IF NOT EXISTS vector")
        table = Table(self.server, self.session, "hnsw", f"sparsevec({self.data.dimensions})", "ip")

        def index() -> float:
            table.create(iter(()), self.context.cores - 1)
            table.load(element_tuples(self.data, self.data.base, table.column_type))
            return table.create_index("hnsw (v sparsevec_ip_ops)")

        self._provide("HNSW", table.name, index)
        table.asking(table.query_set, element_tuples(self.data, self.data.queries, "sparsevec"))
        curve = sparse_table.curve(self.context, table, self.data, HNSW_SWEEP, ONE_PROCESS)
        self.section.add_curve("pgvector, HNSW", curve)
        level = min(RECALL, max(point.recall for point in curve))
        label = f"HNSW at recall {level:g}" + (", the most that it reaches" * (level < RECALL))
        peer = Figure((recall.micros_at(curve, level) or np.nan) / 1e3, "ms", label)
        self.section.judge("query time beside HNSW", faster(5), millis(self.own), peer)

    def measure_libraries(self) -> None:
        """flash's own time without SQL is the sum of its stages, which includes fetching rows."""
        reaching = []
        for name in self.options.libraries:
            with self.context.attempt(self.section.name, name):
                label, curve = retrieval.curve(name, self.data, self.options.passes)
                self.section.add_curve(name, curve)
                measure = f"query time in SQL, beside {name} without SQL"
                if micros := recall.micros_at(curve, RECALL):
                    reaching.append(Figure(micros / 1e3, "ms", f"{label}, at recall {RECALL}"))
                    self.section.judge(measure, faster(None), millis(self.own), reaching[-1])
                else:
                    verdict = f"not judged: it reaches a recall of only {curve[-1].recall:.3f}"
                    self.section.remark(measure, NO_TARGET, verdict)

        fastest = min(reaching, key=lambda figure: figure.value, default=None)
        stages = f"""(
            SELECT sum(milliseconds) / {len(self.data.queries)}
            FROM {self.table.queries}, flash_explain('{self.table.index}', v, {K}, 'ip'))"""
        with self.session.settings({**ONE_THREAD, "flash.device": "cpu"}):
            alone = min(self.session.value(stages) for _ in range(self.options.passes))
        for how, own in (("in SQL", millis(self.own)), ("by `flash_explain`", Figure(alone, "ms"))):
            self.section.judge(
                f"query time {how}, over the fastest library's", WITHIN_TWICE, own, fastest
            )

    def _time(self, search: Search, device: str) -> Pass:
        """The planner has to choose flash unaided."""
        with self.session.settings({**ONE_THREAD, "flash.device": device}):
            self.table.prewarm()
            return search.time(self.table.index, self.options.passes)

    def _index_words(self) -> float:
        staged = Table(self.server, self.session, "staged", "text", self.data.metric)
        self.session.execute("DROP TABLE IF EXISTS staged, staged_queries")
        staged.create(iter(()), 0)
        staged.load(text_tuples(self.texts.rows))
        self.session.execute(f"""
            CREATE TABLE words AS SELECT id, {keywords.WORDS.format("v")} AS v FROM staged;
            VACUUM (FREEZE, ANALYZE) words""")
        staged.drop()
        return self.session.seconds("CREATE INDEX words_index ON words USING gin (v)")

    def _provide(self, peer: str, table: str, make: Callable[[], float]) -> None:
        """Make a peer's table and index, unless the cluster has them, and read them into memory."""
        identity = f"{len(self.data.base)} rows, {len(self.data.base.indices)} elements"
        if self.session.value(f"obj_description(to_regclass('{table}'), 'pg_class')") != identity:
            self.session.execute(f"DROP TABLE IF EXISTS {table}, {table}_queries")
            built = Figure(make(), "s", peer)
            self.section.judge("time to build", faster(None), self.built, built)
            self.session.execute(f"COMMENT ON TABLE {table} IS {literal(identity)}; CHECKPOINT")
        self.session.execute(f"SELECT pg_prewarm('{table}'), pg_prewarm('{table}_index')")
