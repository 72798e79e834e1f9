"""The greatest width at which a table of halfvec, its index and the WAL fit the disk."""

import shutil
import tempfile

import numpy as np

from bench.common import BenchError, say
from bench.context import Context
from bench.data.pictures import SIFT_DIMENSIONS
from bench.data.store import SEED
from bench.server import MB
from bench.stand import tuples
from bench.table import Table

MAX_WAL_MB = 1024  # PostgreSQL's default
# The WAL, as much again that flash leaves free, and as much for the WAL's excess and all else.
RESERVED_BYTES = 3 * MAX_WAL_MB * MB
WIDTHS = range(SIFT_DIMENSIONS, 0, -8)
TRIAL_ROWS = 50_000
GB = 10**9


def free_bytes() -> int:
    """What a server may use, which leaves out the blocks that are reserved for root."""
    return shutil.disk_usage(tempfile.gettempdir()).free


def widest(context: Context, rows: int) -> int:
    """Tries each width on a small table."""
    free, random = free_bytes(), np.random.RandomState(SEED)
    sample = random.randn(TRIAL_ROWS, max(WIDTHS)).astype(np.float32)
    extensions = ["vector", "flash", "flash_pgvector"]
    settings = {"flash.device": "cpu", "max_wal_size": f"{MAX_WAL_MB}MB"}
    with context.cluster("widths", 0, extensions, overrides=settings) as (server, session):
        for width in WIDTHS:
            table = Table(server, session, "trial", f"halfvec({width})", "l2")
            table.create(iter(()), 0)
            table.load(tuples(table, sample[:, :width]))
            table.create_index(context.flash_method("v"))
            row = sum(table.flash_sizes().values()) / TRIAL_ROWS
            table.drop()

            needed = rows * row + RESERVED_BYTES
            fact = (
                f"`halfvec({width})` takes {row:.0f} bytes a row, so {rows:,} rows and the WAL"
                f" need {needed / GB:.1f} GB of the {free / GB:.1f} GB that are free"
            )
            say(f"  {fact}")
            if needed <= free:
                context.report.facts["Greatest width that fits the disk"] = fact
                return width
    raise BenchError(fact)
