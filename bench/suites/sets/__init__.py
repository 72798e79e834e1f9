"""Nearest neighbours of sets and of long sparse vectors: flash beside the exact scan and GIN."""

import argparse

from bench import sparse_table
from bench.common import say
from bench.context import Context, Work, duration
from bench.data import texts
from bench.suites.sets import near, quotations, small
from bench.suites.sets.source import Trial

SOURCE_PARTS = ("build", "size", "recall", "time", "baseline", "exact", "delivered")
OTHER_PARTS = {"small": small.measure, "quotations": quotations.measure}
PARTS = (*SOURCE_PARTS, "near", *OTHER_PARTS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="measure only these")
    add("--metrics", nargs="+", choices=texts.METRICS, default=texts.METRICS, help="only these")
    add("--baseline", metavar="PG_CONFIG", help="of an installation with another build of flash")
    add("--peer-seconds", type=duration, default=10, help="end a slow peer's pass after so long")


def set_up(context: Context) -> list[Work]:
    """Nothing: this suite starts each server when it needs it."""
    return []


def run(context: Context) -> None:
    options = context.options
    parts = [part for part in SOURCE_PARTS if part in options.parts]
    for metric in options.metrics:
        if parts:
            data = texts.load(
                context.store, "source", metric, rows=options.rows, queries=options.queries
            )
            section = sparse_table.add_section(context, data)
            with sparse_table.loaded(context, data) as table:
                trial = Trial(context, data, table, section)
                for part in parts:
                    say(f"{section.name}: {part}")
                    with context.attempt(section.name, part):
                        getattr(trial, f"measure_{part}")()
        if "near" in options.parts:
            near.measure(context, texts.load(context.store, "pieces", metric, rows=options.rows))
    for part, measure in OTHER_PARTS.items():
        if part in options.parts:
            say(part)
            with context.attempt(part, part):
                measure(context)
