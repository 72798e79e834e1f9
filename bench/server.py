"""A cluster of the benchmark, reached only through a socket in its own private directory."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from bench.common import BenchError
from bench.session import Session, literal

MB = 1 << 20
SUPERUSER = "bench"
RECOVERY_SECONDS = 60
OVERRUN_SECONDS = 15  # after which pgbench is taken to hang

# Unlike su, setpriv keeps the environment, in which some hosts name their OpenCL drivers.
AS_NOBODY = ("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups")


def tuning(data_bytes: int, cores: int) -> dict[str, object]:
    """Settings under which no index lacks memory or workers, and no background work interferes."""
    data_mb = data_bytes // MB
    build_mb = 2 * data_mb + 256
    return {
        "shared_buffers": f"{6 * data_mb + 256}MB",
        "maintenance_work_mem": f"{build_mb}MB",
        # A parallel HNSW build keeps its graph here, and /dev/shm may be too small for it.
        "min_dynamic_shared_memory": f"{build_mb + 64}MB",
        "max_connections": 100 + 3 * cores,
        "max_worker_processes": cores + 8,
        "max_parallel_workers": cores,
        "max_parallel_maintenance_workers": cores - 1,  # the leader works too
        "max_wal_size": "32GB",
        "checkpoint_timeout": "1d",
        "wal_init_zero": "off",  # as on a server that has run long enough to recycle its WAL
        "autovacuum": "off",
        "jit": "off",
        "plan_cache_mode": "force_generic_plan",
    }


class Server:
    def __init__(self, pg_config: str, directory: Path) -> None:
        self.directory = directory  # the server can read files that are put here
        self._bin = Path(subprocess.check_output([pg_config, "--bindir"], text=True).strip())
        self._environment = {
            **{name: value for name, value in os.environ.items() if not name.startswith("PG")},
            "HOME": str(directory),  # OpenCL drivers cache their kernels there
            "PGDATA": str(directory / "data"),
            "PGHOST": str(directory),
            "PGUSER": SUPERUSER,
            "PGDATABASE": "postgres",
        }
        self._sessions: list[Session] = []

    def connect(self, database: str = "postgres") -> Session:
        session = Session([self._bin / "psql", database], self._environment)
        self._sessions.append(session)
        return session

    def psql_command(self) -> str:
        """What a person types to connect."""
        words = (self._bin / "psql", "-h", self.directory, "-U", SUPERUSER, "postgres")
        return shlex.join(map(str, words))

    def start(self, settings: Mapping[str, object] | None = None) -> None:
        """The settings last until the server is stopped."""
        options = shlex.join(f"--{name}={value}" for name, value in (settings or {}).items())
        self.run("pg_ctl", "start", "--log=log", f"--options={options}")

    def stop(self, mode: str = "fast") -> None:
        self._disconnect()
        self.run("pg_ctl", "stop", f"--mode={mode}", "--timeout=600")

    def recover(self) -> None:
        """After a failure: forget every session's settings, and wait out a crash recovery."""
        self._disconnect()
        deadline = time.monotonic() + RECOVERY_SECONDS
        ask = [str(self._bin / "pg_isready"), "--quiet"]
        while subprocess.call(ask, env=self._environment) == 1 and time.monotonic() < deadline:
            time.sleep(0.2)

    def copy(self, table: str, content: Iterable[bytes]) -> None:
        """Stream data in COPY's binary format into a table, through a connection of its own."""
        copy = f"--command=COPY {table} FROM STDIN (FORMAT binary)"
        with subprocess.Popen(
            [self._bin / "psql", "--no-psqlrc", "--quiet", copy],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._environment,
        ) as psql:
            assert psql.stdin
            with suppress(BrokenPipeError):  # psql's own message says more
                psql.stdin.writelines(content)
            message = psql.communicate()[1].decode().strip()
        if psql.returncode != 0:
            raise BenchError(f"COPY failed: {message}")

    def pgbench(
        self, arguments: Sequence[str], settings: Mapping[str, object], seconds: int
    ) -> None:
        options = " ".join(f"-c {name}={value}" for name, value in settings.items())
        done = subprocess.run(
            [self._bin / "pgbench", *arguments],
            env=self._environment | {"PGOPTIONS": options},
            capture_output=True,
            text=True,
            timeout=seconds + OVERRUN_SECONDS,
            check=False,
        )
        if done.returncode != 0:
            raise BenchError(f"pgbench failed: {done.stderr.strip()}")

    def run(self, program: str, *arguments: str | Path) -> str:
        """Run one of PostgreSQL's programs as the server's user, and return its output."""
        done = subprocess.run(
            [*(AS_NOBODY if os.geteuid() == 0 else ()), self._bin / program, *arguments],
            cwd=self.directory,
            env=self._environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            raise BenchError(f"{program} failed:\n{done.stderr.strip()}")
        return done.stdout

    def _disconnect(self) -> None:
        for session in self._sessions:
            session.close()


@contextmanager
def running(
    pg_config: str, settings: Mapping[str, object], log: Path, kept: Path | None = None
) -> Iterator[Server]:
    """Start a cluster.  Afterwards stop it, and leave its log in `log`.

    The cluster is new and is removed afterwards, unless it is `kept` in a directory.
    """
    with nullcontext(kept) if kept else tempfile.TemporaryDirectory(prefix="flash-bench-") as name:
        directory = Path(name).resolve()
        server = Server(pg_config, directory)
        if not (directory / "data/PG_VERSION").exists():
            _claim(directory)
            server.run("initdb", "--no-sync", "--no-locale", "--encoding=UTF8", "-U", SUPERUSER)
        private = {"listen_addresses": "", "unix_socket_directories": directory}
        with (directory / "data/postgresql.auto.conf").open("w") as conf:
            for setting, value in {**settings, **private}.items():
                print(f"{setting} = {literal(value)}", file=conf)

        try:
            server.start()
            yield server
        except BenchError as error:
            raise BenchError(f"{error}\nThe server's log is {log}.") from error
        finally:
            if (directory / "data/postmaster.pid").exists():
                server.stop("fast" if kept else "immediate")
            shutil.copyfile(directory / "log", log)
            (directory / "log").unlink()


def _claim(directory: Path) -> None:
    """Make a directory private to the server's user."""
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()):
        raise BenchError(f"{directory} is not empty, and holds no cluster of the benchmark")
    directory.chmod(0o700)
    if os.geteuid() == 0:
        shutil.chown(directory, "nobody", "nogroup")
