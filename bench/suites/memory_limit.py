"""Restarts a server with an empty cache and little memory, and counts what its processes read."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from bench import cgroup
from bench.common import BenchError
from bench.server import Server
from bench.session import literal

# Fields of /proc/PID/stat, from 0 after the command's name.  They include children that have ended.
PARENT, MAJOR_FAULTS, TICKS = 1, slice(9, 11), slice(11, 15)


@dataclass(frozen=True)
class Usage:
    """What all of a server's processes have done."""

    read_bytes: float  # from storage, which leaves out the page cache
    written_bytes: float
    major_faults: float
    cpu_seconds: float

    def since(self, earlier: "Usage", statements: int = 1) -> "Usage":
        pairs = zip(astuple(self), astuple(earlier), strict=True)
        return Usage(*((now - then) / statements for now, then in pairs))


def usage(server: Server) -> Usage:
    postmaster = (server.directory / "data/postmaster.pid").read_text().split()[0]
    read = written = faults = ticks = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            stat = (process / "stat").read_text().rpartition(")")[2].split()
            if postmaster in (process.name, stat[PARENT]):
                io = dict(line.split(": ") for line in (process / "io").read_text().splitlines())
                read += int(io["read_bytes"])
                written += int(io["write_bytes"])
                faults += sum(map(int, stat[MAJOR_FAULTS]))
                ticks += sum(map(int, stat[TICKS]))
    return Usage(read, written, faults, ticks / os.sysconf("SC_CLK_TCK"))


def evict(directory: Path) -> None:
    """Drop these files, and no others, from the page cache."""
    for path in directory.rglob("*"):
        if path.is_file() and not path.is_symlink():
            with path.open("rb") as file:
                os.fdatasync(file)
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def restarted(
    server: Server, settings: Mapping[str, object], parent: Path | None, limit: int | None = None
) -> Iterator[cgroup.Cgroup | None]:
    """Run the server with these settings, in a new child of the cgroup `parent` if there is one.

    A cached page counts against the cgroup that read it first, so the server's files are evicted.
    """
    conf = server.directory / "data/postgresql.auto.conf"
    usual = conf.read_text()
    server.stop()
    with ExitStack() as afterwards:
        afterwards.callback(server.start)
        afterwards.callback(conf.write_text, usual)
        conf.write_text(usual + "".join(f"{n} = {literal(v)}\n" for n, v in settings.items()))
        evict(server.directory / "data")

        group = afterwards.enter_context(cgroup.child(parent)) if parent else None
        if group is None:
            server.start()
        else:
            if limit:
                group.limit(limit)
            group.call(server.start)
        afterwards.callback(_stop, server)
        yield group


def _stop(server: Server) -> None:
    """A server that ran out of memory may be recovering, or gone."""
    server.recover()
    with suppress(BenchError):
        server.stop()
