"""One connection to the server, through a psql process, so that no driver is needed."""

import json
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from bench.common import BenchError

END_OF_REPLY = "-- end of reply --"
PSQL_FLAGS = ("--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")


def literal(value: object) -> str:
    """Quote a value for SQL or for postgresql.conf."""
    text = str(value).replace("'", "''")
    return f"'{text}'"


class Session:
    """A connection that ends at its first SQL error, which it raises as a BenchError."""

    def __init__(self, psql: Sequence[str | Path], environment: Mapping[str, str]) -> None:
        self.notices = ""  # what the last command drew from the server
        self._stderr = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self._psql = subprocess.Popen(
            [*psql, *PSQL_FLAGS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env=environment,
            encoding="utf-8",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._psql.terminate()
        self._psql.communicate()
        self._stderr.close()

    def execute(self, sql: str) -> str:
        """Run statements, and return what they print."""
        assert self._psql.stdin and self._psql.stdout
        self._stderr.seek(0)  # psql shares the position, and would leave NULs before it
        self._stderr.truncate()
        self._psql.stdin.write(f"{sql};\n\\echo '{END_OF_REPLY}'\n")
        self._psql.stdin.flush()

        reply = []
        while (line := self._psql.stdout.readline()) not in ("", END_OF_REPLY + "\n"):
            reply.append(line)
        self._stderr.seek(0)
        self.notices = self._stderr.read().strip()
        if not line:
            raise BenchError(f"{self.notices}\nwhile running: {sql}")
        return "".join(reply).strip()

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
