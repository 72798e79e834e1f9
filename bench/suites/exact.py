"""Exact searches beside a sequential scan, and approximate ones beside another build of flash."""

import argparse
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bench import recall, stand
from bench.common import Array, BenchError, K, Unavailable
from bench.context import DEVICES, Context, Work, on_gpu, positive
from bench.data.vectors import DenseSet
from bench.report import Figure, Section, Target, faster, under
from bench.search import Pass, Search
from bench.table import OPERATORS, Table

ONE_PROCESS = {"max_parallel_workers_per_gather": 0}
SEQUENTIAL = {**ONE_PROCESS, "enable_indexscan": "off"}
ONE_THREAD = {"flash.device": "cpu", "flash.threads": 1}
EXACT = {"flash.recall": 1}

ALL_ROWS_QUERIES = 2

# NumPy's distances and the operator's differ in their last bits.
RADIUS_MARGIN = 1e-9

NO_SLOWER = Target("at least 0.95×", lambda ratio: ratio >= 0.95, lambda own, peer: peer / own)

Settings = Mapping[str, object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", default="sentences", help="default: %(default)s")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="only these")
    add("--baseline", metavar="PG_CONFIG", help="an installation with another build of flash")
    add("--turns", type=positive, default=7, help="passes of each build; default: %(default)s")


def set_up(context: Context) -> list[Work]:
    work: list[Work] = [partial(_table, context, None), lambda: _data(context).truth]
    if context.options.baseline and "approximate" in context.options.parts:
        work.append(partial(_table, context, context.options.baseline))
    return work


def run(context: Context) -> None:
    context.together(set_up(context))
    for part in context.options.parts:
        with context.attempt(_section(context).name, part):
            PARTS[part](context)


def _data(context: Context) -> DenseSet:
    return stand.data_set(context, context.options.set)


def _section(context: Context) -> Section:
    data = _data(context)
    about = f"{data.base.shape[1]} dimensions, by `{OPERATORS[data.metric]}`; planning is timed."
    return context.report.section(f"{data.name}, {len(data.base):,} rows, exact", about)


def _table(context: Context, pg_config: str | None) -> Table:
    """One process loads and indexes the rows, so that every build of flash gets the same pages."""
    data = _data(context)

    def make() -> Table:
        name = f"{data.name}-{'baseline' if pg_config else 'exact'}"
        cluster = context.cluster(name, data.base.nbytes // 2, ["flash", "pg_prewarm"], pg_config)
        server, session = context.shared.resources.enter_context(cluster)
        table = Table(server, server.connect(), "items", "real[]", data.metric)
        table.create(stand.tuples(table, data.queries), workers=0, logged=False)
        table.load(stand.tuples(table, data.base))
        table.create_index(context.flash_method("v"))
        session.execute(f"SELECT pg_prewarm('{table.name}')")
        context.start_device(server)
        return table

    return context.shared.once(("exact", data.name, pg_config), make)


def _loop(table: Table, statement: str) -> Search:
    return replace(table.loop(statement), planned=True)


def _time(context: Context, search: Search, node: str, settings: Settings) -> Pass:
    with search.session.settings(settings):
        return search.time(node, context.options.passes, context.options.pass_seconds)


def _compare(
    context: Context,
    what: str,
    search: Search,
    settings: Settings,
    check: Callable[[Pass], None],
    targets: tuple[Target, Target],
) -> None:
    """Time a statement in each place.  The targets are for one thread, and for the GPU's time."""
    table, section = _table(context, None), _section(context)
    scan = _time(context, search, "Seq Scan", SEQUENTIAL)
    check(scan)
    peer = Figure(scan.micros.mean() / 1e3, "ms", f"sequential scan, {len(scan.ids)} queries")

    def measure(where: str, place: Settings, target: Target) -> None:
        with table.session.settings(place):
            table.prewarm()
        answers = _time(context, search, table.index, {**settings, **place})
        check(answers)
        about = f"{len(answers.ids)} queries, p99 {np.percentile(answers.micros, 99) / 1e3:.3g} ms"
        own = Figure(answers.micros.mean() / 1e3, "ms", about)
        section.judge(f"{what}, {where}", target, own, peer)

    for device in context.devices():
        if device == "cpu":
            measure("on one thread", ONE_THREAD, targets[0])
            measure("on the CPU's threads", {"flash.device": "cpu"}, faster(None))
        else:
            measure(f"on {DEVICES[device]}", {"flash.device": device}, on_gpu(device, targets[1]))
    measure("by default", {}, faster(None))


def _check_nearest(data: DenseSet, answers: Pass) -> None:
    if recall.recalls(data, answers.ids).min() < 1:
        raise BenchError("an exact search missed a row")


def _nearest(context: Context) -> None:
    table = _table(context, None)
    search = _loop(table, table.nearest("{query}"))
    check = partial(_check_nearest, _data(context))
    _compare(context, f"top {K}", search, EXACT, check, (faster(30), under(1, "ms")))


def _radii(data: DenseSet) -> Array:
    """The distance of each query's Kth neighbour."""
    farthest = [data.distances(query, ids).max() for query, ids in enumerate(data.truth)]
    return np.asarray(np.array(farthest) + RADIUS_MARGIN)


def _radius(context: Context) -> None:
    data, table = _data(context), _table(context, None)
    radii = _radii(data)
    table.session.execute(f"""
        ALTER TABLE {table.queries} ADD IF NOT EXISTS radius float8;
        UPDATE {table.queries} SET radius = (ARRAY{radii.tolist()}::float8[])[id + 1]""")

    def check(answers: Pass) -> None:
        for query, ids in enumerate(answers.ids):
            farthest = data.distances(query, np.array(ids, np.int64)).max(initial=-np.inf)
            if not set(data.truth[query]) <= set(ids) or farthest > radii[query] + RADIUS_MARGIN:
                raise BenchError(f"flash_within gave the wrong rows for query {query}")
        _section(context).raw["rows within a radius"] = np.mean([len(ids) for ids in answers.ids])

    condition = f"flash_within(v, {{query}}, {{radius}}, '{data.metric}')"
    search = _loop(table, f"SELECT id FROM {table.name} WHERE {condition}")
    search = replace(search, numbers=("radius",))
    _compare(context, "flash_within", search, {}, check, (faster(50), faster(None)))


def _all_rows(context: Context) -> None:
    """Every row in order, as for a cursor that is read to its end."""
    data, table = _data(context), _table(context, None)

    def check(answers: Pass) -> None:
        for query, ids in enumerate(answers.ids):
            steps = np.diff(data.distances(query, np.array(ids)))
            if len(set(ids)) != len(data.base) or steps.min() < -RADIUS_MARGIN:
                raise BenchError(f"query {query} did not give each row once, in order")

    distance = f"v {OPERATORS[data.metric]} {{query}}"
    search = _loop(table, f"SELECT id FROM {table.name} ORDER BY {distance}")
    with table.session.settings(SEQUENTIAL):
        scan = search.time("Seq Scan", which=range(ALL_ROWS_QUERIES))
    with table.session.settings({**ONE_PROCESS, **ONE_THREAD, "enable_sort": "off"}):
        answers = search.time(table.index, which=range(ALL_ROWS_QUERIES))
    check(answers)
    own = Figure(answers.micros.mean() / 1e3, "ms")
    peer = Figure(scan.micros.mean() / 1e3, "ms", "sequential scan and sort")
    _section(context).judge("all rows in order, on one thread", faster(None), own, peer)


def _approximate(context: Context) -> None:
    if not context.options.baseline:
        raise Unavailable("no `--baseline`")
    for device in context.devices():
        for planned in (True, False):
            _take_turns(context, device, planned)


def _take_turns(context: Context, device: str, planned: bool) -> None:
    """The builds run all queries in turn, and each query counts with its median time."""
    tables = [_table(context, pg_config) for pg_config in (None, context.options.baseline)]
    passes: list[list[Pass]] = [[], []]
    for turn in range(context.options.turns):
        for side in (0, 1) if turn % 2 == 0 else (1, 0):
            table = tables[side]
            search = replace(table.loop(table.nearest("{query}")), planned=planned)
            with table.session.settings({"flash.device": device}):
                table.prewarm()
                passes[side].append(search.time(table.index))

    own, peer = (
        Figure(
            np.median([one.micros for one in side], axis=0).mean(),
            "µs",
            f"recall {recall.recalls(_data(context), side[0].ids).mean():.3f}",
        )
        for side in passes
    )
    plans = "planned each time" if planned else "prepared"
    measure = f"approximate top {K} on {DEVICES[device]}, {plans}, beside the baseline"
    _section(context).judge(measure, on_gpu(device, NO_SLOWER), own, peer)


PARTS: dict[str, Callable[[Context], None]] = {
    "nearest": _nearest,
    "radius": _radius,
    "all-rows": _all_rows,
    "approximate": _approximate,
}
