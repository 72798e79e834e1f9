"""From text to groups of near-duplicates with datasketch or rensa.

Both get the byte trigrams that flash gets, and a process for each core to make their sketches.
Rows that share an LSH band are grouped with no further check, which is the fastest way to use them.
Making the trigrams in Python is timed too: it is a small part for datasketch, and most for rensa.
"""

import multiprocessing
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csgraph  # type: ignore[import-untyped]

from bench.common import Array, library

PEERS = ("datasketch", "rensa")
PERMUTATIONS = 128  # datasketch's default, which also chooses its own bands
RENSA_BANDS = 8  # as in its own benchmark at a similarity of 0.8
RENSA_SEED = 42
TEXTS_IN_A_TASK = 64


@dataclass(frozen=True)
class Grouping:
    name: str
    seconds: float
    pairs: Array  # those that share a band, as rows of (a, b) with a < b
    groups: Array  # a label for each text


def group(peer: str, texts: Sequence[bytes], similarity: float, cores: int) -> Grouping:
    """The clock starts when the processes have loaded the library."""
    module = library(peer)
    if peer == "datasketch":
        index = module.MinHashLSH(similarity, PERMUTATIONS)
    else:
        index = module.RMinHashLSH(similarity, PERMUTATIONS, RENSA_BANDS)
    tasks = [(peer, texts[i : i + TEXTS_IN_A_TASK]) for i in range(0, len(texts), TEXTS_IN_A_TASK)]

    with multiprocessing.get_context("fork").Pool(cores) as pool:
        started = time.perf_counter()
        sketches: list[Any] = []
        for batch in pool.imap(_sketch, tasks):
            for sketch in batch:
                index.insert(len(sketches), sketch)
                sketches.append(sketch)
        found = [(a, b) for a, sketch in enumerate(sketches) for b in index.query(sketch) if a < b]
        pairs = np.array(found, np.int64).reshape(-1, 2)
        edges = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(texts), len(texts)))
        groups = csgraph.connected_components(edges, directed=False)[1]
        return Grouping(f"{peer} {version(peer)}", time.perf_counter() - started, pairs, groups)


def _sketch(task: tuple[str, Sequence[bytes]]) -> list[Any]:
    peer, texts = task
    module, shingles = library(peer), [trigrams(text) for text in texts]
    if peer == "datasketch":
        return [module.LeanMinHash(s) for s in module.MinHash.bulk(shingles, num_perm=PERMUTATIONS)]
    return list(module.RMinHash.from_token_sets(shingles, PERMUTATIONS, RENSA_SEED))


def trigrams(text: bytes) -> list[bytes]:
    """The distinct ones.  NumPy finds them several times faster than a set of slices does."""
    numbers = np.sort(np.ndarray(len(text) - 2, "<u4", text + b"\0", strides=1) & 0xFFFFFF)
    numbers = numbers[np.append(True, numbers[1:] != numbers[:-1])]
    return list(np.ndarray(len(numbers), "V3", numbers, strides=4).tolist())
