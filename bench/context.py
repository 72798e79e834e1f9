"""What a suite is handed: the options that all suites share, the data, servers and the report."""

import argparse
import copy
import os
import shlex
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bench import host, server
from bench.common import BenchError, Unavailable, say
from bench.data.store import MODEL, QUERIES, Store
from bench.report import NO_TARGET, Report, Target
from bench.server import Server
from bench.session import Session, literal
from bench.shared import Shared

DEVICES = {"cpu": "the CPU", "gpu": "the GPU", "opencl": "any OpenCL device"}
SET_UP_THREADS = 64  # they mostly wait for servers

Work = Callable[[], object]


def positive(text: str) -> int:
    if (number := int(text.replace(",", ""))) < 1:
        raise argparse.ArgumentTypeError(f"{text} is less than 1")
    return number


def duration(text: str) -> float:
    if not 0 < (seconds := float(text)) < float("inf"):
        raise argparse.ArgumentTypeError(f"{text} is not a positive number of seconds")
    return seconds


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
    add("--dimensions", type=positive, help="of patches")
    add("--photographs", type=Path, metavar="DIR", help="make sift and patches from these")
    add("--word-vectors", type=Path, metavar="FILE", help="make words from this vocab/vectors")
    add("--texts", type=Path, metavar="DIR", help="make the data sets of text from these")
    add("--model", default=MODEL, help="embed sentences with this model: a hub's name or a folder")
    add("--other-texts", type=Path, metavar="DIR", help="make foreign queries from these")
    add("--torch", metavar="DEVICE", help="where PyTorch makes patches and exact answers: cuda")
    pg_config = os.environ.get("PG_CONFIG", "pg_config")
    add("--pg-config", default=pg_config, help="of the installation to run (default: $PG_CONFIG)")


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("server and output").add_argument
    add("--cores", type=positive, help="confine the server to so many cores")
    add("--passes", type=positive, default=2, help="time queries so often, and keep the fastest")
    add("--pass-seconds", type=duration, default=2, help="end a sweep's pass after so long")
    add("--client-seconds", type=positive, default=6, help="run pgbench for so long")
    add("--devices", nargs="+", choices=DEVICES, default=("cpu", "gpu"), help="only these")
    add("--pgvector", action="store_true", help="give flash's dense tables the type vector too")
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
    material = (options.photographs, options.word_vectors, options.texts, options.other_texts)
    return Store(options.data_dir, *material, options.model, options.torch, options.pg_config)


class Context:
    def __init__(self, options: argparse.Namespace) -> None:
        # Affinity is inherited, so it binds flash's threads and pgvector's workers alike.
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
        options.out.mkdir(parents=True, exist_ok=True)

        self.options = options
        self.cores = len(os.sched_getaffinity(0))
        self.store = open_store(options)
        self.shared = Shared()
        self.has_gpu = False
        self.failures: list[str] = []
        self._servers: list[Server] = []
        self._software: dict[str, None] = {}  # of all the servers, in order
        command = shlex.join(["python3", "-m", "bench", *sys.argv[1:]])
        facts = {"Command": f"`{command}`", **host.hardware(), "OpenCL": "not asked"}
        facts["Incomplete"] = "the run has not reached its end"
        self.report = Report(options.command, facts, options.out)

    def step(self, options: argparse.Namespace) -> "Context":
        """The context of one of several suites: its own options, and all else in common."""
        step = copy.copy(self)
        step.options = options
        return step

    def release(self) -> None:
        """Stop the shared servers, unless another suite may want them."""
        if self.options.command != "several":
            self.shared.clear()

    def together(self, work: Iterable[Work]) -> None:
        """Do untimed work at once.  An error is left for the part that needs the result."""
        with ThreadPoolExecutor(SET_UP_THREADS) as pool:
            for future in [pool.submit(one) for one in work]:
                if (error := future.exception()) and not isinstance(error, Unavailable):
                    say(f"  while setting up: {error!r}")

    @contextmanager
    def attempt(self, section: str, measure: str) -> Iterator[None]:
        """Whatever goes wrong here is reported in a section, and the run goes on."""
        try:
            yield
        except Unavailable as reason:
            self.report.section(section).remark(measure, NO_TARGET, f"skipped: {reason}")
        except Exception as error:  # noqa: BLE001
            say(str(error) if isinstance(error, BenchError) else traceback.format_exc())
            cause = str(error).partition("\n")[0] or type(error).__name__
            self.report.section(section).remark(measure, NO_TARGET, f"**failed**: {cause}")
            self.failures.append(f"{section}: {measure}")
            for running in self._servers:
                running.recover()

    def find_devices(self) -> None:
        with self.cluster("devices", 0, ["flash"]) as (_, session):
            devices = host.devices(session)
        self.has_gpu = "gpu" in devices.values()
        names = [f"{device} ({kind})" for device, kind in devices.items()]
        self.report.facts["OpenCL"] = ", ".join(names) or "no usable device"

    def present(self, device: str) -> str:
        if device not in self.options.devices:
            raise Unavailable(f"`--devices` leaves out {DEVICES[device]}")
        if device == "gpu" and not self.has_gpu:
            raise Unavailable("no GPU")
        return device

    def accelerator(self) -> str:
        """The value of flash.device for the GPU's parts."""
        return self.present("opencl" if "opencl" in self.options.devices else "gpu")

    def devices(self) -> list[str]:
        """Those asked for that the host has."""
        return [device for device in self.options.devices if device != "gpu" or self.has_gpu]

    def start_device(self, running: Server) -> None:
        """Start a server's device service, so that no timing waits for kernels to be compiled."""
        if set(self.devices()) - {"cpu"}:
            self.shared.once((running, "device"), lambda: _use_device(running, self.accelerator()))

    def flash_method(self, columns: str) -> str:
        """What follows USING."""
        given = self.options.index_options
        options = ", ".join(f"{name} = {literal(value)}" for name, value in given)
        return f"flash ({columns})" + (f" WITH ({options})" if options else "")

    def install(self, session: Session, extension: str) -> None:
        session.execute(f"CREATE EXTENSION {extension}")
        self._software.update(dict.fromkeys(host.software(session).split(", ")))
        self.report.facts["Software"] = ", ".join(self._software)

    @contextmanager
    def cluster(
        self,
        name: str,
        data_bytes: int,
        extensions: Sequence[str],
        pg_config: str | None = None,
        overrides: Mapping[str, object] | None = None,
        kept: Path | None = None,
    ) -> Iterator[tuple[Server, Session]]:
        """Start a server sized for one data set, and connect to it."""
        settings = server.tuning(data_bytes, self.cores) | dict(overrides or {})
        settings |= dict(self.options.settings)
        log = self.report.path(f".{name}.log")
        with server.running(pg_config or self.options.pg_config, settings, log, kept) as running:
            self._servers.append(running)
            try:
                session = running.connect()
                for extension in extensions:
                    self.install(session, extension)
                yield running, session
            finally:
                self._servers.remove(running)


def on_gpu(device: str, target: Target) -> Target:
    """A target that is set for a GPU is not judged on a device that stands in for one."""
    return replace(target, text="", holds=None) if device == "opencl" else target


def _use_device(running: Server, device: str) -> None:
    with running.connect() as session:
        session.execute(f"""
            SET flash.device = {device};
            CREATE TABLE starter AS SELECT ARRAY[i, 1]::real[] v FROM generate_series(1, 9999) i;
            CREATE INDEX starter_index ON starter USING flash (v);
            SELECT flash_prewarm('starter_index');
            DROP TABLE starter""")
