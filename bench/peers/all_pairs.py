"""The exact pairs of similar sets, by SetSimilaritySearch, which has one thread."""

import multiprocessing
import time
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from multiprocessing.sharedctypes import RawValue

from bench.common import BenchError, library
from bench.data.sparse import SparseRows

PACKAGE = "SetSimilaritySearch"


@dataclass(frozen=True)
class Found:
    name: str
    seconds: float
    pairs: int
    whole: bool  # or else it was stopped


def count(rows: SparseRows, similarity: float, most_seconds: float) -> Found:
    """The clock starts when the sets are Python's lists."""
    module, elements = library(PACKAGE), rows.indices.tolist()
    sets = [elements[i:j] for i, j in pairwise(rows.indptr.tolist())]
    pairs = RawValue("q")

    def search() -> None:
        for _ in module.all_pairs(sets, "jaccard", similarity):
            pairs.value += 1

    process = multiprocessing.get_context("fork").Process(target=search, daemon=True)
    started = time.perf_counter()
    process.start()
    process.join(most_seconds)
    seconds, status = time.perf_counter() - started, process.exitcode
    process.kill()
    process.join()
    if status:
        raise BenchError(f"{PACKAGE} ended with the status {status}")
    return Found(f"{PACKAGE} {version(PACKAGE)}", seconds, pairs.value, status == 0)
