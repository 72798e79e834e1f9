"""Queries a second and the 99th percentile of their times, as pgbench's clients see them."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError
from bench.table import Table

LOG_COLUMNS = (2, 4, 5)  # a transaction's microseconds; the second and microsecond of its end


@dataclass(frozen=True)
class Load:
    rate: float  # queries a second
    p99_micros: float
    queries: int

    @classmethod
    def of(cls, log: Array) -> "Load":
        """From the second half of a run.  In the first, each backend maps the memory it reads."""
        micros, ends = log[:, 0], log[:, 1] * 1_000_000 + log[:, 2]
        middle = ((ends - micros).min() + ends.max()) / 2
        counted = micros[ends > middle]
        rate = 1e6 * len(counted) / (ends.max() - middle)
        return cls(float(rate), float(np.percentile(counted, 99)), len(counted))


def run(
    table: Table, settings: Mapping[str, object], clients: int, threads: int, seconds: int
) -> Load:
    """Each client repeats one prepared statement, which picks its query from the table of them."""
    statement = table.nearest(f"(SELECT v FROM {table.queries} WHERE id = :n)")
    with table.session.settings(settings):
        loop = table.loop(statement.replace(":n", "0"))
        loop.expect(table.index)
    return _repeat(table, statement, settings, clients, threads, seconds)


def look_up(table: Table, clients: int, threads: int, seconds: int) -> Load:
    """The same clients without the search, which shows what the host allows."""
    statement = f"SELECT id FROM {table.queries} WHERE id = :n"
    return _repeat(table, statement, {}, clients, threads, seconds)


def _repeat(
    table: Table,
    statement: str,
    settings: Mapping[str, object],
    clients: int,
    threads: int,
    seconds: int,
) -> Load:
    count = table.session.value(f"(SELECT count(*) FROM {table.queries})")
    with tempfile.TemporaryDirectory() as name:
        script = Path(name, "query.sql")
        script.write_text(f"\\set n random(0, {count - 1})\n{statement};\n")
        arguments = [f"--client={clients}", f"--jobs={min(clients, threads)}", f"--time={seconds}"]
        arguments += ["--no-vacuum", "--protocol=prepared", "--random-seed=1", f"--file={script}"]
        table.server.pgbench([*arguments, "--log", f"--log-prefix={name}/log"], settings, seconds)
        lines = [line for log in Path(name).glob("log.*") for line in log.read_text().splitlines()]
    if not lines:
        raise BenchError(f"pgbench ended no query in {seconds} s")
    return Load.of(np.loadtxt(lines, np.int64, usecols=LOG_COLUMNS, ndmin=2))
