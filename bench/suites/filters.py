"""Filtered and radius search: flash beside HNSW's iterative scan, a B-tree and an exact scan."""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import product

import numpy as np

from bench import recall, sparse_table
from bench.common import BenchError, K, Vectors, say
from bench.context import Context, Work, positive
from bench.copyformat import dense_tuples, element_tuples
from bench.data import keywords, labels, texts, vectors
from bench.data.labels import DataSet, Filtered
from bench.data.sparse import SparseRows, SparseSet
from bench.recall import Point
from bench.report import Figure, Target, at_least, faster, under
from bench.search import Pass, Search
from bench.server import Server
from bench.session import Session, literal
from bench.sparse_table import ONE_PROCESS, ONE_THREAD
from bench.stand import HNSW_BYTES_PER_ROW
from bench.sweep import SWEEPS
from bench.table import OPERATORS, Table

FILTER_PARTS = ("inside", "outside", "unforced", "btree")
PARTS = (*FILTER_PARTS, "radius")
SHARES = (0.0001, 0.001, 0.01, 0.1, 0.5)
OUTSIDE_SHARE = 0.01
COLUMNS = {"random": "at random", "near": "near the query", "far": "far from the query"}
RECALL = 0.95
RADIUS = 0.2
GROWTH = 10  # from the smaller table of sets to the larger

PEER_SECONDS = 5  # a peer's pass ends after so long, once it has answered the least queries
SORT_SECONDS = 1  # the time of a sort hardly depends on its query
EXACT_SECONDS = 10

ORDERED_SCAN = {"enable_seqscan": "off", "enable_sort": "off"}
ITERATIVE = {  # with no limit that could leave the LIMIT unfilled
    "hnsw.iterative_scan": "relaxed_order",
    "hnsw.max_scan_tuples": 2**31 - 1,
    "hnsw.scan_mem_multiplier": 1000,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", nargs="*", default=["sift", "pieces"], help="default: %(default)s")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="measure only these")
    add("--filtered-queries", type=positive, default=100, help="for each filter (%(default)s)")
    add("--no-hnsw", action="store_true", help="leave out pgvector; the peer is the B-tree")


def set_up(context: Context) -> list[Work]:
    """Nothing: this suite's tables have columns of their own."""
    return []


def run(context: Context) -> None:
    options, store = context.options, context.store
    limits = {"rows": options.rows, "queries": options.queries}
    for name in options.sets:
        forms: list[DataSet]
        if name in texts.BUILT_IN:
            forms = [texts.load(store, name, "jaccard", **limits)]
        elif name == keywords.NAME:
            forms = [keywords.load(store, metric, **limits) for metric in keywords.METRICS]
        else:
            forms = [vectors.load(store, name, **limits)]
        for data in forms:
            if set(FILTER_PARTS) & set(options.parts):
                _measure_filters(context, data)
            if "radius" in options.parts and name in texts.BUILT_IN:
                assert isinstance(data, SparseSet)
                _measure_radius(context, data)


class Trial:
    """One data set with its filter columns, in a table for each index."""

    def __init__(self, context: Context, data: DataSet, server: Server, session: Session) -> None:
        self.context, self.data, self.server, self.session = context, data, server, session
        count = context.options.filtered_queries
        far = labels.far_away(data, count)
        self.columns = {
            "random": labels.at_random(data, count),
            "near": labels.near_by(far),
            "far": far,
        }
        asked = len(far.data.queries)
        about = f"{len(data.base):,} rows; {asked:,} queries by `{OPERATORS[data.metric]}`."
        self.section = context.report.section(f"{data.name} by {data.metric}, filtered", about)
        self.sorts: dict[tuple[str, int], Figure] = {}
        self.types = {"flash": _column_type(data)}
        if not isinstance(data, SparseSet) and _has_hnsw(context, data):
            self.types["hnsw"] = f"vector({data.base.shape[1]})"
        self._load_labels()
        for index in self.types:
            self._load(index)

    def measure_inside(self) -> None:
        short = self.data.name == keywords.NAME
        for where, column, kept in self._filters():
            least = kept == self._rows(SHARES[0])
            self._compare(where, column, kept, faster(1 if least or short else 3))
            nearer = self.columns[column].passed_over(kept)
            self.section.raw[f"{column} < {kept}: nearer rows"] = nearer

    def measure_unforced(self) -> None:
        self._compare_unforced("a filter column")

    def measure_btree(self) -> None:
        self.session.execute("DROP INDEX flash_index")
        _create_flash_index(self.context, self._table("flash", "flash"), "v")
        self._compare_unforced("a column that only a B-tree has")

    def _compare_unforced(self, by: str) -> None:
        """The planner chooses between flash and a sort."""
        options = self.context.options
        for where, column, kept in self._filters():
            search = self._search("flash", column, f"{column} < {kept}")
            answers = search.time("Limit", options.passes, options.pass_seconds)
            truth, chosen = self.columns[column].keeping(kept), _chosen(search)
            point = self._point(f"{column} < {kept}, by {by}", None, truth, answers)
            target = faster(1) if point.recall >= RECALL else faster(1).missed(f"at {RECALL}")
            if chosen != "flash":
                target = faster(None)  # it is the peer's own plan
            label = f"recall {point.recall:.3f}; the planner picks {chosen}"
            own, peer = Figure(point.micros, "µs", label), self._sort(column, kept)
            self.section.judge(f"query time, by {by}, {where}", target, own, peer)

    def _filters(self) -> Iterator[tuple[str, str, int]]:
        """Each one's description, its column, and the number of rows that it keeps."""
        for column, share in product(self.columns, SHARES):
            kept = self._rows(share)
            yield f"{share * 100:g}% ({kept:,} rows), {COLUMNS[column]}", column, kept

    def measure_outside(self) -> None:
        """The column `outside` is a copy of `random` that no index has."""
        kept = self._rows(OUTSIDE_SHARE)
        truth = self.columns["random"].keeping(kept)
        own = self._sweep("flash", "random", f"outside < {kept}", truth)
        if "hnsw" in self.types:
            micros = self._sweep("hnsw", "random", f"outside < {kept}", truth)
            peer = Figure(micros, "µs", "HNSW") if micros else None
        else:
            peer = self._sort("random", kept)

        measure = f"query time at recall {RECALL}, {OUTSIDE_SHARE:.0%} by a column not in the index"
        if own is None:
            self.section.remark(measure, faster(1), "**missed**: recall not reached")
        elif peer is None:
            self.section.remark(measure, faster(1), "not judged: HNSW did not reach the recall")
        else:
            self.section.judge(measure, faster(1), Figure(own, "µs"), peer)

    def _compare(self, where: str, column: str, kept: int, target: Target) -> None:
        truth = self.columns[column].keeping(kept)
        search = self._search("flash", column, f"{column} < {kept}")
        chosen = _chosen(search)
        with self.session.settings(ORDERED_SCAN):
            if "Filter" in search.plan():
                raise BenchError(f"the index does not apply the filter:\n{search.plan()}")
            answers = search.time("flash_index", self.context.options.passes)
        point = self._point(f"flash, {column} < {kept}", None, truth, answers)

        peer = self._sort(column, kept)
        if "hnsw" in self.types:
            micros = self._sweep("hnsw", column, f"{column} + 0 < {kept}", truth, peer.value)
            if micros is not None and micros < peer.value:
                peer = Figure(micros, "µs", "HNSW")

        kept_by = self.columns[column].labels
        filled = np.mean([np.count_nonzero(kept_by[ids] < kept) == K for ids in answers.ids])
        found = Figure(point.recall, label=f"worst tenth {point.worst_tenth:.3f}")
        own = Figure(point.micros, "µs", f"the planner picks {chosen}")
        self.section.judge(f"LIMIT filled, {where}", at_least(1), Figure(float(filled)), None)
        self.section.judge(f"recall@10, {where}", at_least(RECALL), found, None)
        self.section.judge(f"query time, {where}", target, own, peer)

    def _sort(self, column: str, kept: int) -> Figure:
        """The faster of the planner's own way to the rows and the B-tree's, in either table."""
        if (column, kept) in self.sorts:
            return self.sorts[column, kept]
        figures = []
        for index in self.types:
            search, plans = self._search(index, column, f"{column} < {kept}", " + 0"), set()
            for sequential in ("off", "on"):
                with self.session.settings({"enable_seqscan": sequential}):
                    if (plan := search.plan()) not in plans:
                        plans.add(plan)
                        answers = search.time("Sort", self.context.options.passes, SORT_SECONDS)
                        scan = "sequential scan" if "Seq Scan" in plan else "B-tree"
                        figures.append(Figure(answers.micros.mean(), "µs", f"{scan} and sort"))
        return self.sorts.setdefault((column, kept), min(figures, key=lambda figure: figure.value))

    def _sweep(
        self, index: str, column: str, condition: str, truth: Filtered, useless: float = np.inf
    ) -> float | None:
        """The time at the wanted recall.  The setting is not raised past a `useless` time."""
        setting, values = SWEEPS[index].setting, SWEEPS[index].values
        search, curve = self._search(index, column, condition), []
        extra, seconds = (ITERATIVE, PEER_SECONDS) if index == "hnsw" else ({}, None)
        # A pass that outlasts this has a useless mean, and one query can take minutes.
        queries = self.context.options.filtered_queries
        timeout = 1000 + int(useless * queries / 1e3) if useless < np.inf else 0
        limits = {**extra, "statement_timeout": timeout}
        for value in values:
            with self.session.settings({**ORDERED_SCAN, **limits, setting: value}):
                answers = search.time(f"{index}_index", self.context.options.passes, seconds)
            curve.append(
                self._point(f"{index}, {condition}, {setting} {value}", value, truth, answers)
            )
            if curve[-1].recall >= RECALL or curve[-1].micros > useless:
                break
        return recall.micros_at(curve, RECALL)

    def _point(self, name: str, setting: float | None, truth: Filtered, answers: Pass) -> Point:
        point = Point.of(setting, recall.recalls(truth, answers.ids), answers.micros)
        self.section.raw[name] = {**asdict(point), "queries": len(answers.ids)}
        say(f"    {name}: recall {point.recall:.4f}, {point.micros:,.0f} µs")
        return point

    def _rows(self, share: float) -> int:
        return max(K, round(share * len(self.data.base)))

    def _search(self, index: str, column: str, condition: str, disguise: str = "") -> Search:
        distance = f"(v {OPERATORS[self.data.metric]} {{query}}){disguise}"
        statement = f"SELECT id FROM {index} WHERE {condition} ORDER BY {distance} LIMIT {K}"
        return self._table(index, f"{index}_{column}").loop(statement)

    def _table(self, index: str, name: str) -> Table:
        return _table(self.server, self.session, name, self.data, self.types[index])

    def _load_labels(self) -> None:
        path = self.server.directory / "labels.txt"
        columns = [column.labels for column in self.columns.values()]
        np.savetxt(path, np.column_stack([np.arange(len(self.data.base)), *columns]), "%d", "\t")
        path.chmod(0o644)
        self.session.execute(
            "CREATE TABLE labels"
            " (id integer PRIMARY KEY, random integer, near integer, far integer);"
            f"COPY labels FROM {literal(path)}"
        )

    def _load(self, index: str) -> None:
        """Make the table named after an index, and tables of the queries for each column."""
        for name, column in self.columns.items():
            staged = self._table(index, f"{index}_{name}")
            staged.create(_tuples(self.data, column.data.queries, staged), workers=0)
        staged.load(_tuples(self.data, self.data.base, staged))
        self.session.execute(f"""
            CREATE TABLE {index} WITH (parallel_workers = {self.context.cores - 1}) AS
            SELECT labels.*, random AS outside, v FROM {staged.name} JOIN labels USING (id);
            TRUNCATE {staged.name};
            VACUUM (FREEZE, ANALYZE) {index} (random, near, far, outside);
            CREATE INDEX ON {index} (random);
            CREATE INDEX ON {index} (near);
            CREATE INDEX ON {index} (far)""")

        table = self._table(index, index)
        if index == "flash":
            _create_flash_index(self.context, table, "v, random, near, far")
        else:
            table.create_index(f"hnsw (v vector_{self.data.metric}_ops)")


def _measure_filters(context: Context, data: DataSet) -> None:
    extensions = ["flash", "vector"] if _has_hnsw(context, data) else ["flash"]
    with context.cluster(data.name, _bytes(data), extensions) as (server, session):
        say(f"{data.name}: loading")
        trial = Trial(context, data, server, session)
        for part in FILTER_PARTS:
            if part in context.options.parts:
                say(f"{data.name}: {part}")
                with context.attempt(trial.section.name, part), session.settings(ONE_THREAD):
                    getattr(trial, f"measure_{part}")()


def _measure_radius(context: Context, data: SparseSet) -> None:
    """Ask whether each held-out set has a near-duplicate, in a tenth of the rows and in all."""
    about = f"Has each of {len(data.queries):,} held-out sets a row within {RADIUS} by `<%>`?"
    section = context.report.section(f"{data.name}, radius", about)
    times: dict[str, list[Figure]] = defaultdict(list)
    for rows in (max(K, len(data.base) // GROWTH), len(data.base)):
        say(f"{data.name}: radius, {rows:,} rows")
        part = replace(data, base=data.base.rows(0, rows))
        forms, scan = _ask_radius(context, part)
        nearest = np.array([part.distances(i, ids).min() for i, ids in enumerate(part.truth)])
        present = nearest <= RADIUS
        peer = Figure(scan.micros.mean(), "µs", f"exact scan, {len(scan.ids):,} queries")

        for form, answers in forms.items():
            found = np.array([len(ids) > 0 for ids in answers.ids])
            if (found & (nearest > RADIUS + recall.TIE_TOLERANCE)).any():
                raise BenchError("a row beyond the radius was returned")

            measure = f"near-duplicates found, {form}, {rows:,} rows"
            due = at_least(1 if form == "exact" else RECALL)
            if present.any():
                label = f"{present.sum():,} queries have one"
                section.judge(measure, due, Figure(found[present].mean(), label=label), None)
            else:
                section.remark(measure, due, "not judged: no query has one")
            times[form].append(Figure(answers.micros.mean(), "µs", f"{rows:,} rows"))
            target = faster(1000 if rows == len(data.base) else None)
            section.judge(f"query time, {form}, {rows:,} rows", target, times[form][-1], peer)
            if form == "exact" and not present.all():
                absent = Pass(answers.micros[~present], [])
                measure = f"query time, exact, where there is none, {rows:,} rows"
                section.judge(measure, under(1, "ms"), sparse_table.millis(absent), None)

    growth = Target("under 2×", lambda ratio: ratio < 2, lambda own, peer: own / peer)
    for form, (fewer, more) in times.items():
        section.judge(f"growth of query time, {form}", growth, more, fewer)


def _ask_radius(context: Context, data: SparseSet) -> tuple[dict[str, Pass], Pass]:
    """The answers of the index, which the planner has to choose unaided, and of an exact scan."""
    name = f"{data.name}-radius-{len(data.base)}"
    with context.cluster(name, _bytes(data), ["flash"]) as (server, session):
        table = _table(server, session, "items", data, _column_type(data))
        table.create(_tuples(data, data.queries, table), workers=0)
        table.load(_tuples(data, data.base, table))
        _create_flash_index(context, table, "v")

        within = f"SELECT id FROM items WHERE flash_within(v, {{query}}, {RADIUS})"
        searches = {
            "exact": table.loop(f"{within} LIMIT 1"),
            "approximate": table.loop(f"{within} ORDER BY v <%> {{query}} LIMIT 1"),
        }
        passes = context.options.passes
        with session.settings(ONE_THREAD):
            forms = {form: search.time(table.index, passes) for form, search in searches.items()}
        with session.settings({**ONE_PROCESS, "enable_indexscan": "off"}):
            return forms, searches["exact"].time("Seq Scan", 1, EXACT_SECONDS)


def _chosen(search: Search) -> str:
    return "a sort" if re.search(r"Sort$", search.plan(), re.MULTILINE) else "flash"


def _create_flash_index(context: Context, table: Table, columns: str) -> None:
    table.create_index(context.flash_method(columns))
    table.prewarm()


def _has_hnsw(context: Context, data: DataSet) -> bool:
    """pgvector has no index for sets."""
    return not isinstance(data, SparseSet) and not context.options.no_hnsw


def _bytes(data: DataSet) -> int:
    if isinstance(data, SparseSet):
        return sparse_table.data_bytes(data)
    return data.base.nbytes + HNSW_BYTES_PER_ROW * len(data.base)


def _column_type(data: DataSet) -> str:
    return data.column_type if isinstance(data, SparseSet) else "real[]"


def _table(server: Server, session: Session, name: str, data: DataSet, column_type: str) -> Table:
    query_value = data.detoasted if isinstance(data, SparseSet) else "v"
    return Table(server, session, name, column_type, data.metric, query_value=query_value)


def _tuples(data: DataSet, rows: Vectors | SparseRows, table: Table) -> Iterator[bytes]:
    if isinstance(rows, SparseRows):
        assert isinstance(data, SparseSet)
        return element_tuples(data, rows)
    return dense_tuples(rows, table.column_type)
