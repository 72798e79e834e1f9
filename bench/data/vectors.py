"""Dense data sets: those that are built in, and fvecs or ann-benchmarks HDF5 files."""

import gzip
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError, K, Vectors
from bench.data import exact, patches, pictures, sentences
from bench.data.store import QUERIES, SEED, Store, hold_out

PATCHES = 10_000_000
PATCH_DIMENSIONS = 96
BATCH = 10_000  # sift has so many queries in all
HDF5_METRICS = {"euclidean": "l2", "angular": "cosine", "dot": "ip"}


@dataclass(frozen=True)
class DenseSet:
    """Rows and held-out queries.  A row's id is its position in `base`."""

    name: str
    metric: str
    base: Vectors
    queries: Vectors
    store: Store
    spare: Vectors | None = None  # more held-out rows, for batches
    _found: list[Array] = field(default_factory=list, init=False, repr=False)

    @property
    def truth(self) -> Array:
        """The ids of each query's K nearest rows."""
        if not self._found:  # not cached_property, which Python 3.11 locks for all instances
            self._found.append(self._search())
        return self._found[0]

    def _search(self) -> Array:
        """NumPy's answers are cached under a digest of the data.  A GPU is faster than that."""
        if device := self.store.torch_device:
            return exact.nearest(self.base, self.queries, self.metric, K, device)
        digest = hashlib.sha256(self.base.data)
        digest.update(self.queries.data)
        stem = f"{self.name}.{self.metric}-{len(self.base)}-{digest.hexdigest()[:8]}"
        return self.store.arrays(
            stem, ["truth"], lambda: [exact.nearest(self.base, self.queries, self.metric)]
        )[0]

    def distances(self, query: int, ids: Array) -> Array:
        return exact.distances(self.base[ids], self.queries[query], self.metric)


def load(
    store: Store,
    name: str,
    *,
    metric: str | None = None,
    rows: int | None = None,
    queries: int = QUERIES,
    batch: bool = False,
    dimensions: int | None = None,
    halves: bool = False,
) -> DenseSet:
    """Open a built-in data set or a file, cut to its first `rows` rows and `queries` queries.

    Embeddings have spare rows if there is text enough.  Otherwise, for a `batch` and always for
    sift, the last rows are held out too.  Only patches can be given `dimensions`.  With `halves`,
    rows of half precision are left as they are.
    """
    path, own_metric, spare = Path(name), "l2", None
    if name in BUILT_IN:
        base, held = store.arrays(name, ["base", "queries"], lambda: BUILT_IN[name](store))
    elif name in sentences.ROWS:
        count, own_metric = rows or sentences.ROWS[name], "cosine"
        embedded = sentences.load(store, name, count + max(QUERIES, count // 10))
        held, base, rest = np.split(embedded, [QUERIES, QUERIES + count])
        spare = rest if len(rest) else None
    elif name == "patches":
        count = (rows or PATCHES) + QUERIES
        found = patches.make(store, count, dimensions or PATCH_DIMENSIONS)
        base, held = found[QUERIES:], found[:QUERIES]
    elif path.suffix == ".fvecs":
        base, held = _fvecs_pair(path)
    elif path.suffix in (".hdf5", ".h5"):
        base, held, own_metric = _read_hdf5(path)
    else:
        raise BenchError(f"{name} is none of {', '.join(NAMES)}, *.fvecs and *.hdf5")

    if spare is None and (batch or name == "sift"):
        kept = len(base) - min(BATCH - QUERIES, len(base) // 10)
        base, spare = base[:kept], np.concatenate([held[queries:], base[kept:]], dtype=np.float32)
    precision = np.float16 if halves and base.dtype == np.float16 else np.float32
    base = np.ascontiguousarray(base[:rows], precision)
    held = np.ascontiguousarray(held[:queries], precision)
    if len(base) < K or len(held) == 0:
        raise BenchError(f"{name} needs at least {K} rows and one query")
    if base.shape[1] != held.shape[1]:
        raise BenchError(
            f"{name} has rows of {base.shape[1]} and queries of {held.shape[1]} values"
        )
    return DenseSet(path.stem, metric or own_metric, base, held, store, spare)


def read_fvecs(path: Path) -> Vectors:
    """Read a file in which each vector is an int32 length and that many float32 values."""
    size = path.stat().st_size
    width = 1 + int(np.fromfile(path, "<i4", 1)[0]) if size >= 4 else 0
    if width < 2 or size % (4 * width) != 0:
        raise BenchError(f"{path} is not a whole number of fvecs vectors")
    words = np.memmap(path, "<i4", "r").reshape(-1, width)
    if np.any(words[:, 0] != width - 1):
        raise BenchError(f"{path} holds vectors of different lengths")
    return words[:, 1:].view(np.float32)


def _split(vectors: Array) -> tuple[Vectors, Vectors]:
    rows, queries = hold_out(len(vectors))
    return vectors[rows].astype(np.float32), vectors[queries].astype(np.float32)


def _fvecs_pair(path: Path) -> tuple[Vectors, Vectors]:
    """X_base.fvecs has its queries in X_query.fvecs; any other file has them held out."""
    if path.stem.endswith("base"):
        queries = path.with_stem(path.stem.removesuffix("base") + "query")
        return read_fvecs(path), read_fvecs(queries)
    return _split(read_fvecs(path))


def _read_hdf5(path: Path) -> tuple[Vectors, Vectors, str]:
    import h5py  # type: ignore[import-untyped]

    with h5py.File(path) as file:
        if "train" not in file or "test" not in file:
            raise BenchError(f'{path} lacks the data set "train" or "test"')
        distance = file.attrs.get("distance", "euclidean")
        if distance not in HDF5_METRICS:
            raise BenchError(f'the distance "{distance}" of {path} is not one for dense vectors')
        return file["train"][:], file["test"][:], HDF5_METRICS[distance]


def _fashion(store: Store) -> tuple[Vectors, Vectors]:
    """Fashion-MNIST: the 60,000 training images as rows, and test images as queries."""
    folder = store.debian_package("dataset-fashion-mnist") / "usr/share/datasets/fashion-mnist"

    def images(part: str) -> Vectors:
        content = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=16).reshape(-1, 28 * 28).astype(np.float32)

    return images("train"), np.random.RandomState(SEED).permutation(images("t10k"))[:QUERIES]


def _words(store: Store) -> tuple[Vectors, Vectors]:
    """The distinct word vectors of spaCy's en_core_web_lg, scaled to unit length."""
    path = store.word_vectors or next(
        store.conda_package("spacy-model-en_core_web_lg").rglob("vocab/vectors")
    )
    vectors = np.load(path)
    whole_rows = vectors.view(f"V{vectors[0].nbytes}").ravel()
    vectors = vectors[np.sort(np.unique(whole_rows, return_index=True)[1])]
    vectors = vectors[vectors.any(axis=1)]
    return _split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _sift(store: Store) -> tuple[Vectors, Vectors]:
    return _split(np.concatenate([*map(pictures.at_keypoints, pictures.photographs(store))]))


BUILT_IN: dict[str, Callable[[Store], tuple[Vectors, Vectors]]] = {
    "fashion": _fashion,
    "words": _words,
    "sift": _sift,
}
NAMES = (*BUILT_IN, *sentences.ROWS, "patches")
