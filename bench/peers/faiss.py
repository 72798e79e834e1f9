"""FAISS in this process: it builds and clusters on all cores, and searches on one thread."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench import recall
from bench.common import Array, K, Unavailable, Vectors, library, say
from bench.data.vectors import DenseSet
from bench.peers.timing import time_calls
from bench.recall import Point
from bench.sweep import EQUAL_RECALLS, SWEEPS

LISTS_PER_ROOT = 2  # times the square root of the rows
TRAINING_ROWS_PER_LIST = 50
REFINED = (3, 10, 30)  # times K: the candidates that are ranked again by their exact distance


def version() -> str:
    return str(library("faiss").__version__)


def hnsw(data: DenseSet, cores: int, passes: int) -> tuple[float, list[Point]]:
    """The seconds to build it, with FAISS's defaults, and its curve."""
    index, built = _build(data, "HNSW32", cores, 0)

    def measure(value: float) -> Point:
        index.hnsw.efSearch = value
        return _point(index, data, value, passes)

    return built, SWEEPS["hnsw"].curve(measure, max(EQUAL_RECALLS))


def fast_scan(data: DenseSet, cores: int, passes: int) -> tuple[float, list[Point]]:
    """Lists of 4-bit codes for every two dimensions.  The curve is the best of each REFINED."""
    rows, dimensions = data.base.shape
    lists, codes = LISTS_PER_ROOT * math.isqrt(rows), dimensions // (2 - dimensions % 2)
    description = f"IVF{lists},PQ{codes}x4fs,RFlat"
    index, built = _build(data, description, cores, TRAINING_ROWS_PER_LIST * lists)

    def measure(factor: int, value: float) -> Point:
        index.k_factor = factor
        library("faiss").extract_index_ivf(index).nprobe = value
        return _point(index, data, value, passes)

    curves = (SWEEPS["ivfflat"].curve(partial(measure, f), max(EQUAL_RECALLS)) for f in REFINED)
    return built, recall.frontier([point for curve in curves for point in curve])


def binary_flat(data: DenseSet, passes: int) -> Point:
    """The exact scan of the vectors' signs."""
    faiss = library("faiss")
    faiss.omp_set_num_threads(1)
    index = faiss.IndexBinaryFlat(data.base.shape[1])
    index.add(_scaled(data.base, "hamming"))
    return _point(index, data, None, passes)


def k_means(rows: Vectors, clusters: int, cores: int) -> tuple[float, Vectors, Array]:
    """The seconds to learn centroids and assign all rows, the centroids, and each row's cluster.

    It has FAISS's defaults, but is spherical, as cosine distance requires.
    """
    faiss, scaled = library("faiss"), _scaled(rows, "cosine")
    faiss.omp_set_num_threads(cores)
    started = time.perf_counter()
    means = faiss.Kmeans(scaled.shape[1], clusters, spherical=True)
    means.train(scaled)
    _, nearest = means.assign(scaled)
    return time.perf_counter() - started, means.centroids, nearest


def _build(data: DenseSet, description: str, cores: int, training: int) -> tuple[Any, float]:
    faiss, rows = library("faiss"), _scaled(data.base, data.metric)
    faiss.omp_set_num_threads(cores)
    if data.metric in ("l1", "hamming"):
        raise Unavailable(f"these indexes of FAISS are not compared by {data.metric}")
    metric = faiss.METRIC_INNER_PRODUCT if data.metric == "ip" else faiss.METRIC_L2
    started = time.perf_counter()
    index = faiss.index_factory(rows.shape[1], description, metric)
    if training:
        index.train(rows[:training])
    index.add(rows)
    seconds = time.perf_counter() - started
    faiss.omp_set_num_threads(1)
    say(f"  built {description} in {seconds:.2f} s")
    return index, seconds


def _point(index: Any, data: DenseSet, setting: float | None, passes: int) -> Point:
    queries = _scaled(data.queries, data.metric)[:, np.newaxis]
    results, micros = time_calls([partial(index.search, query, K) for query in queries], passes)
    found = [ids[ids >= 0].tolist() for _, ids in results]
    point = Point.of(setting, recall.recalls(data, found), micros)
    say(f"  FAISS at {setting}: recall {point.recall:.4f}, {point.micros:,.0f} µs")
    return point


def _scaled(vectors: Vectors, metric: str) -> Array:
    """Among vectors of unit length, Euclidean distance has the order of cosine distance."""
    if metric == "hamming":
        return np.packbits(vectors > 0, axis=1)
    if metric != "cosine":
        return np.array(vectors)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


INDEXES: dict[str, Callable[[DenseSet, int, int], tuple[float, list[Point]]]] = {
    "FAISS, HNSW": hnsw,
    "FAISS, IVF fast scan": fast_scan,
}
