"""The data directory: cached arrays, and the packages that data sets are made from."""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError, say

QUERIES = 1000
SEED = 20180610
MODEL = "sentence-transformers/all-MiniLM-L6-v2"


@dataclass(frozen=True)
class Store:
    """The cache, and local material that stands in for a download."""

    directory: Path
    photographs: Path | None = None
    word_vectors: Path | None = None
    texts: Path | None = None
    other_texts: Path | None = None
    model: str = MODEL
    torch_device: str | None = None  # for exact searches; None leaves them to NumPy
    pg_config: str = "pg_config"  # of the server that parses passages

    def arrays(
        self, stem: str, parts: Sequence[str], make: Callable[[], Sequence[Array]]
    ) -> list[Array]:
        """Map the files `stem.part.npy`, after writing them from make() if any is missing.

        Whoever finds another process or thread making them waits for that.
        """
        paths = [self.directory / f"{stem}.{part}.npy" for part in parts]
        if not all(path.exists() for path in paths):
            (self.directory / "locks").mkdir(parents=True, exist_ok=True)
            with (self.directory / "locks" / stem).open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not all(path.exists() for path in paths):
                    say(f"preparing {stem}")
                    for path, array in zip(paths, make(), strict=True):
                        partial = path.with_suffix(".partial.npy")
                        np.save(partial, array)
                        partial.rename(path)
        return [np.load(path, mmap_mode="r") for path in paths]

    def debian_package(self, name: str) -> Path:
        """Unpack a package without installing it, and return the root of its files."""

        def unpack(target: Path) -> None:
            _run(["apt-get", "download", name], target.parent)
            _run(["dpkg-deb", "-x", next(target.parent.glob("*.deb")), target], target.parent)

        return self._package(name, unpack)

    def conda_package(self, name: str) -> Path:
        """The same for conda-forge, through the client that CONDA_EXE names, or micromamba."""
        client = os.environ.get("CONDA_EXE", "micromamba")
        create = [client, "create", "--yes", "--quiet", "--no-deps", "--channel", "conda-forge"]
        return self._package(
            name, lambda target: _run([*create, "--prefix", target, name], target.parent)
        )

    def _package(self, name: str, unpack: Callable[[Path], None]) -> Path:
        root = self.directory.resolve() / "packages" / name
        if not root.exists():
            say(f"downloading {name}")
            root.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
                unpack(Path(scratch, name))
                Path(scratch, name).rename(root)
        return root


def hold_out(count: int) -> tuple[Array, Array]:
    """Shuffle the numbers below `count`, and split them into rows and queries.

    The rows are shuffled too, so that any prefix of them is a uniform sample.
    """
    if count < 2 * QUERIES:
        raise BenchError(f"{count} rows are too few to hold out {QUERIES} queries")
    order = np.random.RandomState(SEED).permutation(count)  # NumPy never changes this stream
    return order[QUERIES:], order[:QUERIES]


def _run(command: Sequence[str | Path], directory: Path) -> None:
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))} failed:\n{done.stderr.strip()}")
