"""Seismic, SINDI and bm25s in this process, asked one query at a time on one thread.

All get the vectors that flash gets, with their dimensions numbered consecutively.  Each is built in
a few ways, and its curve is the best of all those and of its search settings.
"""

import hashlib
import json
import struct
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array  # type: ignore[import-untyped]

from bench import recall
from bench.common import Array, K, library, say
from bench.data.sparse import SparseRows, SparseSet
from bench.peers.timing import time_calls
from bench.recall import Point

# A way to search: its description, its main setting, a call for each query, and a result's ids.
Way = tuple[str, float | None, Sequence[Callable[[], Any]], Callable[[Any], Sequence[int]]]

SEISMIC_BUILDS = {
    "default": {},
    "advised": {
        "n_postings": 3000,
        "centroid_fraction": 0.2,
        "summary_energy": 0.5,
        "max_fraction": 6,
    },
}
SEISMIC_CUTS = (4, 10)
SEISMIC_HEAP_FACTORS = (1, 0.9, 0.7)

SINDI_WINDOW = 60_000
SINDI_BUILDS = ((0, False), (0.1, True))  # the share pruned from each row; whether to rank again
SINDI_TERM_PRUNING = (0, 0.1, 0.3)  # pruning a query of four words loses too much recall
SINDI_CANDIDATES = (K, 3 * K)


def curve(name: str, data: SparseSet, passes: int) -> tuple[str, list[Point]]:
    """The library with its version, and the points that no faster one equals in recall."""
    package, ways = LIBRARIES[name]
    points = [_point(data, way, passes) for way in ways(data)]
    return f"{package} {version(package)}", recall.frontier(points)


def _point(data: SparseSet, way: Way, passes: int) -> Point:
    about, setting, calls, ids_of = way
    results, micros = time_calls(calls, passes)
    found = [_completed(data, query, ids_of(result)) for query, result in enumerate(results)]
    point = Point.of(setting, recall.recalls(data, found), micros)
    say(f"  {about}: recall {point.recall:.4f}, {point.micros:,.0f} µs")
    return point


def _completed(data: SparseSet, query: int, ids: Sequence[int]) -> list[int]:
    """If fewer than K rows share a word with the query, a library need not return any others."""
    truth = data.truth[query]
    matching = int(np.count_nonzero(data.distances(query, truth)))
    return [*(int(i) for i in ids[:matching] if 0 <= i < len(data.base)), *truth[matching:]]


def _split(rows: SparseRows) -> Iterator[tuple[Array, Array]]:
    indices, weights = np.array(rows.indices), np.array(rows.weights)
    return ((indices[i:j], weights[i:j]) for i, j in pairwise(rows.indptr.tolist()))


def _vocabulary(data: SparseSet) -> int:
    return int(max(data.base.indices.max(), data.queries.indices.max())) + 1


def _seismic(data: SparseSet) -> Iterator[Way]:
    for name, options in SEISMIC_BUILDS.items():
        index = _seismic_index(data, name, options)
        known = data.base.indices.max()  # it refuses a dimension beyond those of the rows
        queries = [(i[i <= known], w[i <= known]) for i, w in _split(data.queries)]
        for cut, factor in product(SEISMIC_CUTS, SEISMIC_HEAP_FACTORS):
            calls = [partial(index.search, *query, K, cut, factor, 0, True) for query in queries]
            about = f"Seismic, {name}, query_cut {cut}, heap_factor {factor}"
            yield about, factor, calls, lambda result: [row for _, row in result]


def _seismic_index(data: SparseSet, name: str, options: dict[str, float]) -> Any:
    """It takes minutes to build, so it is kept with the data set."""
    kind = library("seismic").SeismicIndexRawLV
    digest = hashlib.sha256(data.base.indptr.data)
    digest.update(f"{version('pyseismic-lsr')} {options}".encode())
    path = data.store.directory / f"{data.name}.{name}-{digest.hexdigest()[:8]}.index.seismic"
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            with Path(scratch, "rows").open("wb") as file:
                file.write(struct.pack("<I", len(data.base)))
                for indices, weights in _split(data.base):
                    file.writelines([struct.pack("<I", len(indices)), indices.data, weights.data])
            kind.build(file.name, **options).save(f"{scratch}/index")
            next(Path(scratch).glob("index*")).rename(path)
    return kind.load(str(path))


def _sindi(data: SparseSet) -> Iterator[Way]:
    vsag = library("pyvsag")
    vsag.set_logger_off()
    indptr, indices = (array.astype(np.uint32) for array in data.base.arrays()[:2])
    queries = [
        (np.array([0, len(i)], np.uint32), i.astype(np.uint32), w) for i, w in _split(data.queries)
    ]
    for pruned, reorder in SINDI_BUILDS:
        own = {
            "use_reorder": reorder,
            "doc_prune_ratio": pruned,
            "term_id_limit": _vocabulary(data),
            "window_size": SINDI_WINDOW,
        }
        shape = {"dtype": "sparse", "metric_type": "ip", "dim": int(np.diff(indptr).max())}
        index = vsag.Index("sindi", json.dumps({**shape, "index_param": own}))
        index.build(indptr, indices, np.array(data.base.weights), np.arange(len(data.base)))
        for ratio, candidates in product(SINDI_TERM_PRUNING, SINDI_CANDIDATES if reorder else [K]):
            settings = json.dumps({"sindi": {"term_prune_ratio": ratio, "n_candidate": candidates}})
            calls = [partial(index.knn_search, *query, K, settings) for query in queries]
            about = f"SINDI, doc_prune_ratio {pruned}, {settings}"
            yield about, candidates, calls, lambda result: result[0].ravel()


def _bm25s(data: SparseSet) -> Iterator[Way]:
    """Its index is a matrix of weight × IDF, by columns.  It takes a query as a list of terms."""
    library("numba")  # its fastest backend
    rows, width = len(data.base), _vocabulary(data)
    frequency = np.bincount(data.base.indices, minlength=width)
    idf = np.log1p((rows - frequency + 0.5) / (frequency + 0.5)).astype(np.float32)
    scores = data.base.weights * idf[data.base.indices]
    matrix = csr_array((scores, data.base.indices, data.base.indptr), (rows, width)).tocsc()

    index = library("bm25s").BM25(method="lucene", backend="numba")
    index.scores = {
        "data": matrix.data,
        "indices": matrix.indices,
        "indptr": matrix.indptr,
        "num_docs": rows,
    }
    index.vocab_dict, index.nonoccurrence_array = {term: term for term in range(width)}, None
    index.unique_token_ids_set = set(range(width))
    terms = [
        np.repeat(i, np.rint(w / idf[i]).astype(int)).tolist() for i, w in _split(data.queries)
    ]
    calls = [partial(index.retrieve, [one], k=K, show_progress=False, n_threads=1) for one in terms]
    yield "bm25s", None, calls, lambda result: result.documents[0]


LIBRARIES: dict[str, tuple[str, Callable[[SparseSet], Iterator[Way]]]] = {
    "Seismic": ("pyseismic-lsr", _seismic),
    "SINDI": ("pyvsag", _sindi),
    "bm25s": ("bm25s", _bm25s),
}
