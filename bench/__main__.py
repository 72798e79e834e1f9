"""Measure flash beside its peers, in a throw-away server, and judge it against its targets."""

import argparse
import signal
import sys

from bench import context, plot
from bench.common import BenchError, say
from bench.data import texts, vectors
from bench.suites import dense, filters, sets, whole

SUITES = {"dense": dense, "sets": sets, "filters": filters, "whole": whole}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, suite in SUITES.items():
        command = commands.add_parser(name, help=suite.__doc__, description=suite.__doc__)
        suite.add_arguments(command)
        context.add_data_arguments(command)
        context.add_run_arguments(command)

    command = commands.add_parser("prepare", help=prepare.__doc__, description=prepare.__doc__)
    names = ", ".join([*vectors.BUILT_IN, "sentences", *texts.BUILT_IN])
    command.add_argument("sets", nargs="+", help=f"{names}, *.fvecs or *.hdf5")
    context.add_data_arguments(command)
    return parser.parse_args()


def prepare(options: argparse.Namespace) -> None:
    """Make data sets and their exact answers, and measure nothing."""
    store, limits = context.open_store(options), {"rows": options.rows, "queries": options.queries}
    for name in options.sets:
        variants: list[texts.SparseSet] | list[vectors.DenseSet]
        if name in texts.BUILT_IN:
            variants = [texts.load(store, name, metric, **limits) for metric in texts.METRICS]
        else:
            variants = [vectors.load(store, name, **limits)]
        for data in variants:
            say(f"{data.name}, {data.metric}: {len(data.base):,} rows, {len(data.truth):,} queries")


def measure(options: argparse.Namespace) -> None:
    """Run a suite.  If it fails or is stopped, what it has measured is still written."""
    run = context.Context(options)
    try:
        SUITES[options.command].run(run)
    except BaseException:
        run.report.facts["Incomplete"] = "the run ended early"
        raise
    finally:
        if run.report.sections:
            run.report.write(options.out)
            plot.draw(run.report, options.out / f"{options.command}.png")
            print(run.report.markdown())


def main() -> None:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped
    try:
        (prepare if options.command == "prepare" else measure)(options)
    except (BenchError, OSError) as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted")


if __name__ == "__main__":
    main()
