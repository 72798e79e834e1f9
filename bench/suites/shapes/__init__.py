"""The statements that applications send, beside the best plan of PostgreSQL and pgvector."""

import argparse
import signal
from functools import partial
from pathlib import Path
from typing import Any

from bench import stand
from bench.common import BenchError, say
from bench.context import Context, Work, duration, positive
from bench.report import Figure, Section, faster, growth
from bench.suites.shapes import cells, peer
from bench.suites.shapes.cells import Cell
from bench.suites.shapes.databases import HNSW_INDEX, Databases
from bench.suites.shapes.metadata import QUERIES, Metadata
from bench.suites.shapes.plans import Client, Plan, Run, outline, take_turns
from bench.suites.shapes.summary import Outcome, summarise

RECALL = 0.95  # the most that is asked of the peer
RECALL_PASS_FACTOR = 3  # flash's recall is measured for so many times --plan-seconds
METADATA_BYTES = 500  # of a row

# PostgreSQL's default for plans.  Nothing that is timed writes, so fsync only slows the set-up.
SETTINGS = {"plan_cache_mode": "auto", "fsync": "off"}
DEFAULT = Plan("default settings")
ON_CPU = Plan("flash.device = cpu", {"flash.device": "cpu"})


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", default="sentences", help="default: %(default)s")
    add("--cells", nargs="+", default=["*"], help="only these, such as btree, far/1%% or 'jsonb*'")
    add("--cell-queries", type=positive, default=QUERIES, help="default: %(default)s")
    add("--plan-seconds", type=duration, default=0.5, help="for a plan's pass (%(default)s)")
    add("--also-cpu", action="store_true", help="time flash with flash.device = cpu too")
    add("--keep", type=Path, metavar="DIR", help="keep the cluster there, or use the one there")
    add("--flash-alone", action="store_true", help="take the peer's times from the kept cluster")
    add("--no-hnsw", action="store_true", help="leave the peer only its exact plans")
    add("--serve", action="store_true", help="measure nothing, and serve until interrupted")


def set_up(context: Context) -> list[Work]:
    """Nothing: this suite's tables have columns of their own."""
    return []


def run(context: Context) -> None:
    options = context.options
    if options.flash_alone and not options.keep:
        raise BenchError("--flash-alone needs the --keep of a run that measured the peer")
    if not cells.JOINED_QUERIES <= options.cell_queries <= QUERIES:
        raise BenchError(f"--cell-queries must be from {cells.JOINED_QUERIES} to {QUERIES}")
    data = stand.data_set(context, options.set, "cosine")
    metadata = Metadata(data, options.cell_queries)
    chosen = cells.chosen(cells.all_cells(metadata), options.cells)

    size = data.base.nbytes + METADATA_BYTES * len(data.base)
    with context.cluster(data.name, size, [], None, SETTINGS, options.keep) as (server, _):
        databases = Databases(context, server, metadata, not options.no_hnsw)
        databases.set_up()
        if options.serve:
            _serve(context, databases, chosen)
        else:
            _measure_all(context, databases, chosen)


def _serve(context: Context, databases: Databases, chosen: list[Cell]) -> None:
    databases.index(chosen[0].filter_columns)
    path = context.report.path(".sql")
    with path.open("w") as file:
        for cell in chosen:
            settings = "".join(f"SET {name} = {value}; " for name, value in cell.settings.items())
            reset = " RESET role;" if settings else ""
            print(f"-- {cell.name}\n{settings}{cell.statements[0]};{reset}", file=file)
    say(f"{path} has a statement of each cell.  Connect with\n{databases.server.psql_command()}")
    signal.pause()


def _measure_all(context: Context, databases: Databases, chosen: list[Cell]) -> None:
    options, metadata = context.options, databases.metadata
    about = f"{len(metadata.data.base):,} rows; {options.cell_queries} queries by `<=>`."
    if options.no_hnsw:
        about += " **The peer has no HNSW index.**"
    if options.flash_alone:
        about += " **For tuning only: the peer's times are from an earlier run.**"
    section = context.report.section(f"{metadata.data.name}, each cell", about)

    outcomes: dict[str, Outcome] = {}
    warm = False
    try:
        for cell in chosen:
            with context.attempt(section.name, cell.name):
                cold, warm = not warm, False  # a failure ends the sessions, or empties the buffers
                databases.index(cell.filter_columns)
                if cold:
                    databases.warm(with_peer=not options.flash_alone)
                if outcome := _measure(context, databases, section, cell):
                    outcomes[cell.name] = outcome
                warm = True
    finally:
        about += " A ratio is the peer's time over flash's."
        summarise(context.report.section(f"{metadata.data.name}, ratios", about), chosen, outcomes)


def _measure(
    context: Context, databases: Databases, section: Section, cell: Cell
) -> Outcome | None:
    options = context.options
    raw: dict[str, Any] = {"statement": cell.template.replace("{condition}", cell.condition)}
    section.raw[cell.name] = raw
    if cell.place:
        raw["share of rows nearer than any that passes"] = cell.truth.passed_over()

    plans = [DEFAULT, ON_CPU] if options.also_cpu else [DEFAULT]
    own = [Client(databases.flash, cell, plan) for plan in plans]
    first = own[0].run(range(len(cell.queries)), RECALL_PASS_FACTOR * options.plan_seconds)
    if not first.in_order:
        raise BenchError("flash returned rows out of order")
    raw["first pass"], raw["explain"] = first.figures(), own[0].explain(analyze=True)

    peers: list[Client] = []
    unsorted: list[Client] = []
    if not options.flash_alone:
        peers, unsorted = _peers(databases, cell, min(first.recall, RECALL), raw)
    runs = take_turns([*own, *peers, *unsorted], options.passes, options.plan_seconds)
    raw["timed"] = [run.figures() | {"each": [r.micros for r in run.replies]} for run in runs]
    if peers:
        databases.save(cell.name, _winner(peers, runs[len(own) :]))
    raw["peer"] = best = databases.saved(cell.name)

    micros = runs[0].micros
    figure = Figure(micros, "µs", f"recall {first.recall:.3f}; {outline(raw['explain'])}")
    target = growth(2) if cell.matches_nothing else faster(1)
    section.judge(cell.name, target, figure, _figure(best, options.flash_alone) if best else None)
    if not best:
        return None
    on_cpu = best["micros"] / runs[1].micros if options.also_cpu else None
    return Outcome(best["micros"] / micros, best["in any order"] / micros, on_cpu, first.recall)


def _peers(
    databases: Databases, cell: Cell, recall: float, raw: dict[str, Any]
) -> tuple[list[Client], list[Client]]:
    """The peer's plans that count, and those that do not because their rows are out of order."""
    client = partial(Client, databases.peers[0], cell.for_peer)
    if cell.matches_nothing:
        return [client(Plan("the filter alone"))], []
    trials = peer.Trials(databases.peers, cell.for_peer, recall)
    raw["recall asked of the peer"], raw["trials"] = recall, trials.log
    plans, unsorted = trials.finalists()
    return [*map(client, plans)], [*map(client, unsorted)]


def _winner(peers: list[Client], runs: list[Run]) -> dict[str, Any]:
    """The runs are those of the peers, and then those of the plans that do not count."""
    client, best = min(zip(peers, runs, strict=False), key=lambda pair: pair[1].micros)
    fastest = min(run.figures()["micros"] for run in runs)
    return best.figures() | {"explain": client.explain(), "in any order": fastest}


def _figure(best: dict[str, Any], earlier: bool) -> Figure:
    plan = best["plan"] if HNSW_INDEX in best["explain"] else outline(best["explain"])
    return Figure(best["micros"], "µs", f"from an earlier run: {plan}" if earlier else plan)
