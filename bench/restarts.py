"""What a restart or a crash costs: the first queries, and the image's return to the device."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.common import BenchError, K
from bench.report import Figure, Section, Target, faster, under
from bench.search import Pass
from bench.server import MB
from bench.session import Session, literal
from bench.table import FORCE_INDEX, Table

EVENTS = {"a crash": "immediate", "a restart": "fast"}  # with pg_ctl's mode of shutdown
FIRST_QUERY = under(100, "ms")
NOTHING = Target("none", lambda megabytes: megabytes == 0)

HUNDRED = 100
NEXT_QUERIES = range(1, 1 + 5 * HUNDRED)
QUERY_SECONDS = 15  # for the first query, and for the next ones together

POLL_SECONDS = 0.02
QUIET_SECONDS = 0.5  # an upload that has not grown for so long has ended
UPLOADED_SHARE = 0.8  # of an image at least, since its directories stay on the host
UPLOADED = "(SELECT coalesce(sum(bytes), 0) FROM flash_stat_kernels WHERE kernel = 'upload')"
SERVICE_STARTED = b"flash device service (PID"  # in the server's log


@dataclass(frozen=True)
class Restart:
    start_seconds: float  # of pg_ctl start
    first_millis: float  # of the first statement of the first connection
    following: Pass  # the next queries
    again: Pass  # the same ones, run once more
    kept_bytes: int  # in those files of images that were there before
    written_bytes: int  # in the others


def first_queries(table: Table, event: str) -> Restart:
    """Stop the server in the way of one of the EVENTS, start it, and query an index at once."""
    session = table.session
    value = session.value(f"(SELECT v::text FROM {table.queries} WHERE id = 0)")
    statement = table.nearest(f"{literal(value)}::{table.column_type}")
    before = _segment_files(table)
    table.server.stop(EVENTS[event])

    started = time.perf_counter()
    table.server.start()
    start_seconds = time.perf_counter() - started
    with session.settings(FORCE_INDEX):
        session.execute("BEGIN")
        micros, ids = session.timed(statement, 1000 * QUERY_SECONDS)
        session.execute("COMMIT")
        if ids is None:
            raise BenchError(f"the first query after {event} took over {QUERY_SECONDS} s")
        following = table.search(seconds=QUERY_SECONDS, which=NEXT_QUERIES)
        again = table.search(seconds=QUERY_SECONDS, which=NEXT_QUERIES[: len(following.ids)])
        if len(ids) != K or table.index not in session.execute(f"EXPLAIN {statement}"):
            raise BenchError(f"the first query did not find {K} rows through {table.index}")

    after = _segment_files(table)
    kept, written = (sum(size for *_, size in files) for files in (after & before, after - before))
    return Restart(start_seconds, micros / 1e3, following, again, kept, written)


def judge(section: Section, event: str, own: Restart, peer: Restart | None = None) -> None:
    """The peer is HNSW."""
    first = Figure(own.first_millis, "ms", f"the server started in {own.start_seconds:.1f} s")
    other = Figure(peer.first_millis, "ms", "HNSW") if peer else None
    section.judge(f"the first query after {event}", FIRST_QUERY, first, other)

    micros = own.following.micros
    hundreds = np.split(micros, range(HUNDRED, len(micros), HUNDRED))
    about = f"by the hundred {' / '.join(f'{some.mean():,.0f}' for some in hundreds)}"
    about += f"; slowest {micros.max():,.0f}; run again {own.again.micros.mean():,.0f}"
    following = Figure(micros.mean(), "µs", about)
    other = Figure(peer.following.micros.mean(), "µs", "HNSW") if peer else None
    section.judge(f"the next queries after {event}", faster(None), following, other)
    section.raw[f"µs of the next queries after {event}"] = micros.round().tolist()

    written = Figure(own.written_bytes / MB, "MB", f"{own.kept_bytes / MB:,.0f} MB kept")
    target = NOTHING if own.kept_bytes else NOTHING.missed("of an image that lasts")
    section.judge(f"files rebuilt after {event}", target, written, None)


def device_return(table: Table, event: str, preload: bool, seconds: float) -> float | None:
    """The seconds until an image is on the device again, or None if that takes over `seconds`.

    They count from a statement that loads the library or, with `preload`, from the server's start.
    Nothing touches the index meanwhile.
    """
    session, least = table.session, UPLOADED_SHARE * table.flash_sizes()["image_bytes"]
    table.server.stop(EVENTS[event])
    log = table.server.directory / "log"
    logged, started = log.stat().st_size, time.perf_counter()
    table.server.start({"shared_preload_libraries": "flash"} if preload else None)
    if not preload:
        started = time.perf_counter()
        session.execute("LOAD 'flash'")

    # flash's own view is not read until flash has acted by itself.
    deadline = started + seconds
    if not _wait(lambda: SERVICE_STARTED in log.read_bytes()[logged:], deadline):
        return None
    ended = _end_of_upload(session, least, deadline)
    return ended and ended - started


def _wait(holds: Callable[[], bool], deadline: float) -> bool:
    while not holds():
        if time.perf_counter() > deadline:
            return False
        time.sleep(POLL_SECONDS)
    return True


def _end_of_upload(session: Session, least: float, deadline: float) -> float | None:
    uploaded, grown = 0, 0.0

    def ended() -> bool:
        nonlocal uploaded, grown
        if (now := session.value(UPLOADED)) > uploaded:
            uploaded, grown = now, time.perf_counter()
        return uploaded >= least and time.perf_counter() > grown + QUIET_SECONDS

    return grown if _wait(ended, deadline) else None


def _segment_files(table: Table) -> set[tuple[Path, int, int]]:
    """The path, inode and size of each file in an image's directory, finished or not."""
    files = set()
    for path in (table.server.directory / "data/pg_flash").glob("*/*"):
        try:
            status = path.stat()
        except FileNotFoundError:
            continue
        files.add((path, status.st_ino, status.st_size))
    return files
