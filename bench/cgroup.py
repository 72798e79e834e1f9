"""Limits the memory of the processes that the benchmark starts, with a cgroup of version 1 or 2.

The cgroup is a new child of an existing one, whose own limits still apply and are never changed.
"""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

from bench.common import Unavailable

EXIT_SECONDS = 10  # for which a process may stay in its cgroup after it was stopped


@dataclass(frozen=True)
class Version:
    """The names of a cgroup's files."""

    limit: str
    usage: str
    swap: str  # 0 in this file keeps private memory out of the swap space


VERSIONS = (
    Version("memory.limit_in_bytes", "memory.usage_in_bytes", "memory.swappiness"),
    Version("memory.max", "memory.current", "memory.swap.max"),
)


@dataclass(frozen=True)
class Cgroup:
    path: Path
    version: Version

    def limit(self, size: int) -> None:
        (self.path / self.version.limit).write_text(str(size))
        if (swap := self.path / self.version.swap).exists():
            swap.write_text("0")

    def usage(self) -> int:
        """The bytes in use, with the page cache that its processes have filled."""
        return int((self.path / self.version.usage).read_text())

    def call(self, function: Callable[[], object]) -> None:
        """Call a function in a new process of this cgroup, whose children stay in it."""
        with ProcessPoolExecutor(1, get_context("fork")) as process:
            process.submit(self._enter).result()
            process.submit(function).result()

    def _enter(self) -> None:
        try:
            (self.path / "cgroup.procs").write_text(str(os.getpid()))
        except OSError as error:
            raise Unavailable(f"cannot enter the cgroup {self.path}: {error.strerror}") from error


def own(process: Path = Path("/proc/self")) -> Path:
    """The directory of a process's cgroup, in the hierarchy that has the memory controller."""
    paths: dict[str, Path] = {}
    for line in (process / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        paths |= dict.fromkeys(controllers.split(","), Path(path))

    is_first_version = "memory" in paths
    mine = paths.get("memory" if is_first_version else "")
    for line in (process / "mountinfo").read_text().splitlines():
        _, _, _, root, mount, *_, kind, _, options = line.split()
        has_memory = kind == "cgroup" and "memory" in options.split(",")
        fits = has_memory if is_first_version else kind == "cgroup2"
        if fits and mine and mine.is_relative_to(root):
            return mount / mine.relative_to(root)
    raise Unavailable("no cgroup with a memory controller is mounted")


@contextmanager
def child(parent: Path) -> Iterator[Cgroup]:
    """Make a cgroup without a limit, and remove it afterwards.  Its processes must have ended."""
    if not (parent / "cgroup.procs").exists():
        raise Unavailable(f"{parent} is not a cgroup")
    path = parent / f"flash-bench-{os.getpid()}"
    try:
        path.mkdir()
    except OSError as error:
        raise Unavailable(f"cannot make a cgroup in {parent}: {error.strerror}") from error
    try:
        version = next((one for one in VERSIONS if (path / one.limit).exists()), None)
        if version is None:
            raise Unavailable(f"the children of {parent} have no memory controller")
        yield Cgroup(path, version)
    finally:
        _remove(path)


def _remove(path: Path) -> None:
    deadline = time.monotonic() + EXIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):
            return path.rmdir()
        time.sleep(0.1)
    return path.rmdir()
