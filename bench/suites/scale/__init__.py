"""Up to 100 million rows: the build, queries and restarts, and how their times grow."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bench.common import BenchError, say
from bench.context import Context, Work, positive
from bench.data import vectors
from bench.data.vectors import DenseSet
from bench.report import Section
from bench.suites.scale import parts, space
from bench.suites.scale.large_stand import LargeStand

# In the order in which they run.  The last leaves the device with little memory.
PARTS: dict[str, Callable[[Context, LargeStand], None]] = {
    "build": parts.build,
    "cpu": parts.cpu,
    "gpu": parts.gpu,
    "clients": parts.clients,
    "restart": parts.restart,
    "resume": parts.resume,
    "auto": parts.auto,
    "signatures": parts.signatures,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", default="patches", help="default: %(default)s")
    add("--sizes", nargs="+", type=positive, metavar="ROWS", help="default: --rows and its tenth")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="only these")


def set_up(context: Context) -> list[Work]:
    """The tables are loaded later, one at a time, since each may need all the disk."""
    return [partial(_data_sets, context)]


def run(context: Context) -> None:
    sets = _data_sets(context)
    largest = max(len(data.base) for data in sets)
    sections: dict[int, Section] = {}
    try:
        for data in sets:
            rows = len(data.base)
            with (
                context.attempt(LargeStand.name_of(data), "loading"),
                LargeStand(context, data) as stand,
            ):
                sections[rows] = stand.section
                stand.table("flash")
                for part, measure in PARTS.items():
                    if part in context.options.parts and (part != "auto" or rows == largest):
                        say(f"{stand.name}: {part}")
                        with context.attempt(stand.name, part):
                            measure(context, stand)
    finally:
        parts.summarize(context.report, dict(sorted(sections.items())))


def _data_sets(context: Context) -> list[DenseSet]:
    """One for each size, with its exact answers.  The smaller ones are prefixes of the largest."""
    options = context.options

    def prepare() -> list[DenseSet]:
        data = _load(context, max(options.sizes) if options.sizes else options.rows)
        sizes = options.sizes or (len(data.base) // parts.GROWTH, len(data.base))
        if max(sizes) > len(data.base):
            raise BenchError(f"{data.name} has only {len(data.base):,} rows")
        sets = [replace(data, base=data.base[:rows]) for rows in dict.fromkeys(sizes)]
        for one in sets:
            fact = _median_distances(one)
            context.report.facts[f"Median distance of a query, {len(one.base):,} rows"] = fact
            say(f"  {len(one.base):,} rows: a query's median distance is {fact}")
        return sets

    return context.shared.once(("scale", options.set, *(options.sizes or ())), prepare)


def _median_distances(data: DenseSet) -> str:
    """They show whether the queries have near-copies among the rows."""
    distances = [
        data.distances(query, np.array([ids[0], ids[-1], query % len(data.base)]))
        for query, ids in enumerate(data.truth)
    ]
    first, last, other = np.median(distances, axis=0)
    return f"{first:.3g} to the nearest row, {last:.3g} to the tenth, and {other:.3g} to any"


def _load(context: Context, rows: int | None) -> DenseSet:
    options = context.options
    dimensions = options.dimensions
    if options.set == "patches" and not dimensions:
        dimensions = space.widest(context, rows or vectors.PATCHES)
    limits = {"rows": rows, "queries": options.queries, "dimensions": dimensions}
    return vectors.load(context.store, options.set, halves=True, **limits)
