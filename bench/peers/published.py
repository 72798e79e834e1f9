"""The published FLASH, as a program that the user supplies.  README.md has the protocol."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError, K
from bench.data.sparse import SparseRows

TIMES_BYTES = 16


def graph(program: Path, rows: SparseRows, queries: int) -> tuple[float, float, Array]:
    """The seconds to build and to search, and the K + 1 best rows for each of the first rows."""
    with tempfile.TemporaryDirectory(prefix="flash-peer-") as directory:
        given, taken = Path(directory, "rows"), Path(directory, "neighbours")
        np.concatenate([[len(rows)], rows.indptr, rows.indices], dtype="<i4").tofile(given)
        command = [str(part) for part in (program.resolve(), given, taken, K + 1, queries)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchError(f"{program} ended with status {done.returncode}: {done.stderr}")
        reply = taken.read_bytes()
    if len(reply) != TIMES_BYTES + 4 * queries * (K + 1):
        raise BenchError(f"{program} did not write two times and {K + 1} ids for each query")
    build, search = np.frombuffer(reply, "<f8", 2).tolist()
    return build, search, np.frombuffer(reply, "<i4", offset=TIMES_BYTES).reshape(queries, K + 1)
