"""Whole-table work in one statement: graphs, joins, batches, pairs, groups and clusters."""

import argparse
from functools import partial
from pathlib import Path

from bench.common import say
from bench.context import Context, Work, positive
from bench.suites.whole.clusters import ClusterParts
from bench.suites.whole.copies import CopiesParts
from bench.suites.whole.dense import DenseParts
from bench.suites.whole.sparse import SparseParts

PARTS = (
    *("graph", "wide-graph", "lateral", "join", "batch-cpu", "batch-gpu", "clusters"),
    *("published", "source-graph", "groups-graph", "pairs", "exact-pairs", "growth", "copies"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="only these, in this order")
    add("--batch-set", default="sift", help="the dense data set of the batches (default: sift)")
    add("--flash-peer", type=Path, metavar="PROGRAM", help="runs the published FLASH")
    add("--sample", type=positive, help="time FLASH, datasketch and rensa on so many rows")
    add("--exact-sample", type=positive, help="time the exact graph of source on so many rows")
    add("--hnsw-rows", type=positive, help="in the part lateral, give HNSW only so many rows")
    add(
        "--peer-seconds", type=positive, default=3600, help="stop SetSimilaritySearch after so long"
    )
    add("--timeout", type=positive, default=3600, help="seconds for one call of a flash function")


def set_up(context: Context) -> list[Work]:
    kinds = (DenseParts(context), ClusterParts(context), SparseParts(context))
    return [partial(kind.set_up, part) for part in context.options.parts for kind in kinds]


def run(context: Context) -> None:
    kinds = (DenseParts(context), ClusterParts(context), SparseParts(context), CopiesParts(context))
    for part in context.options.parts:
        say(part)
        method = f"measure_{part.replace('-', '_')}"
        kind = next(kind for kind in kinds if hasattr(kind, method))
        kind.section = context.report.section(part)
        with context.attempt(part, part):
            kind.set_up(part)
            getattr(kind, method)()
        context.release()
