"""What a suite is handed: the options that all suites share, the data, servers and the report."""

import argparse
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from bench import host, server
from bench.data.store import MODEL, QUERIES, Store
from bench.report import Report
from bench.server import Server
from bench.session import Session


def positive(text: str) -> int:
    if (number := int(text.replace(",", ""))) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return number


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not name.replace(".", "_").isidentifier():
        raise argparse.ArgumentTypeError(f'"{text}" is not NAME=VALUE')
    return name, value


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("data").add_argument
    cache = os.environ.get("FLASH_BENCH_DATA", Path.home() / ".cache/flash-bench")
    add("--data-dir", type=Path, default=cache, help="the cache (default: $FLASH_BENCH_DATA)")
    add("--rows", type=positive, help="use only so many rows")
    add("--queries", type=positive, default=QUERIES, help="use only so many queries")
    add("--photographs", type=Path, metavar="DIR", help="make sift from these pictures")
    add("--word-vectors", type=Path, metavar="FILE", help="make words from this vocab/vectors")
    add("--texts", type=Path, metavar="DIR", help="make source, pieces and sentences from these")
    add("--model", default=MODEL, help="embed sentences with this model: a hub's name or a folder")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("server and output").add_argument
    pg_config = os.environ.get("PG_CONFIG", "pg_config")
    add("--pg-config", default=pg_config, help="of the installation to run (default: $PG_CONFIG)")
    add("--cores", type=positive, help="confine the server to so many cores")
    add("--passes", type=positive, default=2, help="time queries so often, and keep the fastest")
    add("--out", type=Path, default=Path("results/bench"), help="default: %(default)s")
    for flag, name, text in (
        ("--set", "settings", "a server setting"),
        ("--with", "index_options", "an option of the flash index"),
    ):
        add(
            flag,
            dest=name,
            type=assignment,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help=f"{text}; may be repeated",
        )


def open_store(options: argparse.Namespace) -> Store:
    return Store(
        options.data_dir, options.photographs, options.word_vectors, options.texts, options.model
    )


class Context:
    def __init__(self, options: argparse.Namespace) -> None:
        # Affinity is inherited, so it binds flash's threads and pgvector's workers alike.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
        options.out.mkdir(parents=True, exist_ok=True)

        self.options = options
        self.cores = len(os.sched_getaffinity(0))
        self.store = open_store(options)
        self.has_gpu = False
        self._software: dict[str, None] = {}  # of all the servers, in order
        command = shlex.join(["python3", "-m", "bench", *sys.argv[1:]])
        facts = {"Command": f"`{command}`", **host.hardware(), "OpenCL": "not asked"}
        self.report = Report(options.command, facts)

    @contextmanager
    def cluster(
        self, name: str, data_bytes: int, extensions: Sequence[str]
    ) -> Iterator[tuple[Server, Session]]:
        """Start a server sized for one data set, and connect to it."""
        settings = server.tuning(data_bytes, self.cores) | dict(self.options.settings)
        log = self.options.out / f"{self.report.suite}.{name}.log"
        with (
            server.running(self.options.pg_config, settings, log) as cluster,
            cluster.connect() as session,
        ):
            for extension in extensions:
                session.execute(f"CREATE EXTENSION {extension}")
            self._software |= dict.fromkeys(host.software(session).split(", "))
            self.report.facts["Software"] = ", ".join(self._software)
            if "flash" in extensions:
                devices = host.devices(session)
                self.has_gpu = "gpu" in devices.values()
                names = [f"{device} ({kind})" for device, kind in devices.items()]
                self.report.facts["OpenCL"] = ", ".join(names) or "no usable device"
            yield cluster, session
