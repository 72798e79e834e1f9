"""One connection to the server, through a psql process, so that no driver is needed."""

import json
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Self

from bench.common import BenchError

END_OF_REPLY = "-- end of reply --"
SUCCESS, CANCELED = "00000", "57014"  # values of SQLSTATE
PSQL_FLAGS = ("--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")

# The timeout may also stop the command that lifts it.  The rollback then lifts it.
TIMED = r"""
SAVEPOINT timed \; SET LOCAL statement_timeout = {millis};
\set ON_ERROR_STOP off
\timing on
{statement};
\timing off
\echo :SQLSTATE
SET LOCAL statement_timeout = 0;
\set ON_ERROR_STOP on
\if :ERROR
    ROLLBACK TO timed;
\endif
RELEASE timed"""


def literal(value: object) -> str:
    """Quote a value for SQL or for postgresql.conf."""
    text = str(value).replace("'", "''")
    return f"'{text}'"


class Session:
    """A connection that is made when first used, and again after it has ended.

    It ends at an SQL error, which it raises as a BenchError.
    """

    def __init__(self, psql: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self.notices = ""  # what the last command drew from the server
        self._command, self._environment = [*psql, *PSQL_FLAGS], environment
        self._open: tuple[subprocess.Popen[str], IO[str]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._open:
            (psql, stderr), self._open = self._open, None
            psql.terminate()
            psql.communicate()
            stderr.close()

    def execute(self, sql: str) -> str:
        """Run statements, and return what they print."""
        psql, stderr = self._open = self._open or self._start()
        assert psql.stdin and psql.stdout
        psql.stdin.write(f"{sql};\n\\echo '{END_OF_REPLY}'\n")
        psql.stdin.flush()

        reply = []
        while (line := psql.stdout.readline()) not in ("", END_OF_REPLY + "\n"):
            reply.append(line)
        stderr.seek(0)
        self.notices = stderr.read().strip()
        stderr.seek(0)  # psql shares the position, and would leave NULs before it
        stderr.truncate()
        if not line:
            self.close()
            raise BenchError(f"{self.notices}\nwhile running: {sql}")
        return "".join(reply).strip()

    def _start(self) -> tuple["subprocess.Popen[str]", IO[str]]:
        stderr = tempfile.TemporaryFile("a+")  # noqa: SIM115
        psql = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=self._environment,
            encoding="utf-8",
        )
        return psql, stderr

    def seconds(self, sql: str) -> float:
        started = time.perf_counter()
        self.execute(sql)
        return time.perf_counter() - started

    def timed(self, statement: str, timeout_millis: int) -> tuple[float, list[str] | None]:
        """The microseconds from sending a statement to having its result, and the result's lines.

        It needs an open transaction, which survives the timeout.  There are then no lines.
        """
        script = TIMED.format(statement=statement, millis=timeout_millis)
        *lines, timing, state = self.execute(script).splitlines()
        if state not in (SUCCESS, CANCELED):
            self.close()
            raise BenchError(self.notices)
        millis = re.findall(r"\d+[.,]\d+", timing)[0].replace(",", ".")
        return 1e3 * float(millis), lines if state == SUCCESS else None

    def rows(self, query: str) -> list[dict[str, Any]]:
        return list(json.loads(self.execute(f"SELECT json_agg(r) FROM ({query}) r") or "[]"))

    def value(self, expression: str) -> Any:
        return self.rows(f"SELECT {expression} AS value")[0]["value"]

    @contextmanager
    def settings(self, values: Mapping[str, object]) -> Iterator[None]:
        for name, value in values.items():
            self.execute(f"SET {name} = {literal(value)}")
        yield
        for name in values:
            self.execute(f"RESET {name}")
