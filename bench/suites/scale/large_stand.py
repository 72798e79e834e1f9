"""A stand for flash alone, whose table may fill the disk and need not fit in shared_buffers."""

import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Self

import numpy as np

from bench import host
from bench.common import BenchError, say
from bench.context import Context
from bench.data.vectors import DenseSet
from bench.server import MB, Server
from bench.session import Session
from bench.stand import Stand, Start, tuples
from bench.suites.scale import space
from bench.table import Table

MEMORY_SHARE = 1 / 8  # for shared_buffers at most; the page cache has to hold all the files
SAMPLE_SECONDS = 0.05
PASS_TIMEOUT = "10s"


class LargeStand(Stand):
    """Its cluster is removed at the end of a `with` block."""

    def __init__(self, context: Context, data: DenseSet) -> None:
        self._resources = ExitStack()
        self.phases: dict[str, float] = {}  # the seconds of each phase of CREATE INDEX
        self.wal_bytes = 0  # written by CREATE INDEX
        self.least_free_bytes = space.free_bytes()
        super().__init__(context, data, alone=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def settings(self, index: str, device: str, value: float | None) -> Mapping[str, object]:
        own = {"flash.threads": 1, "statement_timeout": PASS_TIMEOUT}
        return {**super().settings(index, device, value), **own}

    def _start(self) -> tuple[Server, Session]:
        base = self.data.base
        buffers = min(2 * base.nbytes + 256 * MB, int(MEMORY_SHARE * host.memory_bytes()))
        settings = {
            "shared_buffers": f"{buffers // MB}MB",
            "min_dynamic_shared_memory": 0,
            "maintenance_work_mem": "64MB",  # the default
            "wal_buffers": "256MB",
            "max_wal_size": f"{space.MAX_WAL_MB}MB",
            "checkpoint_completion_target": 0,  # so that the WAL stays near max_wal_size
        }
        extensions = ["flash", *(["vector", "flash_pgvector"] if self._halves else [])]
        cluster = self.context.cluster(
            f"{self.data.name}-{len(base)}", 0, extensions, None, settings
        )
        return self._resources.enter_context(cluster)

    @property
    def _halves(self) -> bool:
        return bool(self.data.base.dtype == np.float16)

    def _load(self, index: str) -> Table:
        """Loads a logged table without writing it to the WAL, which would take minutes.

        The table is loaded as an unlogged one, and a clean shutdown writes all of it to disk.
        Only the catalog and the init forks then tell it from a logged table.  ALTER TABLE would
        copy it, in one process.
        """
        base, cores, started = self.data.base, self.context.cores, time.perf_counter()
        column_type = f"halfvec({base.shape[1]})" if self._halves else "real[]"
        table = Table(self.server, self.server.connect(), "items", column_type, self.data.metric)
        table.create(tuples(table, self.data.queries), cores - 1, logged=False)
        table.copy_together(self.shares(table), cores)
        say(f"  copied {len(base):,} rows in {time.perf_counter() - started:.1f} s")

        # The scan sets the hint bits.
        with table.session.settings({"max_parallel_workers_per_gather": cores}):
            if (rows := table.session.value(f"(SELECT count(*) FROM {table.name})")) != len(base):
                raise BenchError(f"{table.name} has {rows:,} rows instead of {len(base):,}")
        table.session.execute(f"ANALYZE {table.name} (id)")
        paths = table.session.execute(
            "UPDATE pg_class SET relpersistence = 'p' WHERE relpersistence = 'u'"
            " RETURNING pg_relation_filepath(oid)"
        )
        self.server.stop()
        for path in paths.splitlines():
            (self.server.directory / "data" / f"{path}_init").unlink()
        self.server.start()
        say(f"  loaded {self.name} in {time.perf_counter() - started:.1f} s")
        return table

    def _build(self, index: str) -> Start:
        table = self.table(index)
        self.context.start_device(self.server)
        position = table.session.value("pg_current_wal_insert_lsn()")

        def create() -> None:
            with self._watching_phases():
                table.create_index(self.method(index, len(self.data.base)))
            if notices := table.session.notices:
                say(f"  {notices}")
            if not self._has_image(table):
                # The WAL may have taken its room for a while.
                table.session.execute("CHECKPOINT")
                self.phases["completing the image after a checkpoint"] = table.prewarm()

        start = self._watch(index, table, create)
        self.wal_bytes = table.session.value(f"pg_current_wal_insert_lsn() - '{position}'")
        return start

    def _has_image(self, table: Table) -> bool:
        view = f"flash_stat_indexes WHERE indexrelname = '{table.index}'"
        return bool(table.session.value(f"(SELECT unfolded_bytes < {MB} FROM {view})"))

    @contextmanager
    def _watching_phases(self) -> Iterator[None]:
        done = threading.Event()

        def sample() -> None:
            with self.server.connect() as session:
                before = time.perf_counter()
                while not done.wait(SAMPLE_SECONDS):
                    phase = session.execute("SELECT phase FROM pg_stat_progress_create_index")
                    phase, now = phase.rpartition(": ")[2], time.perf_counter()
                    free = space.free_bytes()
                    if phase:
                        if phase not in self.phases:
                            say(f"  {phase}; {free / space.GB:.1f} GB are free")
                        self.phases[phase] = self.phases.get(phase, 0) + now - before
                    self.least_free_bytes, before = min(self.least_free_bytes, free), now

        sampler = threading.Thread(target=sample)
        sampler.start()
        try:
            yield
        finally:
            done.set()
            sampler.join()
