"""Measure flash beside its peers, in a throw-away server, and judge it against its targets."""

import argparse
import copy
import shlex
import signal
import sys
from pathlib import Path

from bench import context, plot
from bench.common import BenchError, say
from bench.data import foreign, texts, vectors
from bench.data import keywords as passages
from bench.data.sparse import SparseSet
from bench.suites import (
    bits,
    churn,
    dense,
    exact,
    filters,
    keywords,
    maxsim,
    memory,
    pagerank,
    scale,
    sets,
    shapes,
    sketch,
    topics,
    whole,
)

SUITES = {
    "dense": dense,
    "exact": exact,
    "churn": churn,
    "scale": scale,
    "memory": memory,
    "sets": sets,
    "keywords": keywords,
    "bits": bits,
    "maxsim": maxsim,
    "filters": filters,
    "shapes": shapes,
    "whole": whole,
    "pagerank": pagerank,
    "sketch": sketch,
    "topics": topics,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, suite in SUITES.items():
        command = commands.add_parser(name, help=suite.__doc__, description=suite.__doc__)
        suite.add_arguments(command)
        context.add_data_arguments(command)
        context.add_run_arguments(command)

    about = "Run suites in turn, on the same tables and indexes, into one report."
    command = commands.add_parser("several", help=about, description=about)
    command.add_argument("steps", nargs="+", help="a suite with its own options, in quotes")
    context.add_data_arguments(command)
    context.add_run_arguments(command)

    command = commands.add_parser("prepare", help=prepare.__doc__, description=prepare.__doc__)
    names = ", ".join([*vectors.NAMES, *texts.BUILT_IN, passages.NAME])
    command.add_argument("sets", nargs="+", help=f"{names}, *.fvecs or *.hdf5")
    command.add_argument("--no-answers", action="store_true", help="skip the exact search")
    command.add_argument("--foreign", action="store_true", help="make foreign queries too")
    context.add_data_arguments(command)

    about = "Draw the curves of earlier runs in one picture."
    command = commands.add_parser("plot", help=about, description=about)
    command.add_argument("reports", nargs="+", type=Path, help="their JSON files")
    command.add_argument("--to", type=Path, required=True, metavar="FILE", help="PNG or SVG")
    return parser.parse_args()


def parse_step(step: str, common: argparse.Namespace) -> argparse.Namespace:
    name, *words = shlex.split(step) or [""]
    if name not in SUITES:
        raise BenchError(f'"{step}" does not begin with one of {", ".join(SUITES)}')
    parser = argparse.ArgumentParser(prog=f"the step {name}")
    SUITES[name].add_arguments(parser)
    parser.set_defaults(suite=name)
    return parser.parse_args(words, copy.copy(common))


def prepare(options: argparse.Namespace) -> None:
    """Make data sets and their exact answers, and measure nothing."""
    store, limits = context.open_store(options), {"rows": options.rows, "queries": options.queries}
    for name in options.sets:
        variants: list[SparseSet] | list[vectors.DenseSet]
        if name in texts.BUILT_IN:
            variants = [texts.load(store, name, metric, **limits) for metric in texts.METRICS]
        elif name == passages.NAME:
            variants = [passages.load(store, metric, **limits) for metric in passages.METRICS]
        else:
            variants = [vectors.load(store, name, dimensions=options.dimensions, **limits)]
        for data in variants:
            answered = 0 if options.no_answers else len(data.truth)
            say(f"{data.name}, {data.metric}: {len(data.base):,} rows, {answered:,} answers")
        if options.foreign and name in foreign.SOURCES:
            foreign.queries(store, name)


def run_several(run: context.Context) -> None:
    """All the steps' untimed work is done first and at once, so that none overlaps a timing."""
    steps = [run.step(parse_step(step, run.options)) for step in run.options.steps]
    run.together(work for step in steps for work in SUITES[step.options.suite].set_up(step))
    for text, step in zip(run.options.steps, steps, strict=True):
        say(text)
        with run.attempt(step.options.suite, text):
            SUITES[step.options.suite].run(step)


def measure(options: argparse.Namespace) -> None:
    """The report is written after every figure, so a run that is stopped loses little."""
    run = context.Context(options)
    try:
        run.find_devices()
        if options.command == "several":
            run_several(run)
        else:
            SUITES[options.command].run(run)
        del run.report.facts["Incomplete"]
    finally:
        with run.shared.resources:
            run.report.write()
            plot.draw([run.report.path(".json")], run.report.path(".png"))
            print(run.report.markdown())
    if run.failures:
        raise BenchError(f"these failed: {'; '.join(run.failures)}")


def main() -> None:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped
    try:
        if options.command == "plot":
            if not plot.draw(options.reports, options.to):
                raise BenchError("those reports have no curve")
        else:
            (prepare if options.command == "prepare" else measure)(options)
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")


if __name__ == "__main__":
    main()
