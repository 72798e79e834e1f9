"""Directed graphs, as arrays with a row (source, target) for each edge.  Nodes are 0 to n - 1."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from bench.common import Array, BenchError
from bench.data import texts
from bench.data.store import Store

EDGES = 10_000_000
MAX_WINDOW = 16
BATCH_FILES = 500
WORD = re.compile(rb"[A-Za-z_]\w*")

# A synset's type, which a pointer repeats, and the file that it is in.
WORDNET_FILES = {"n": "noun", "v": "verb", "a": "adj", "s": "adj", "r": "adv"}


def wordnet(store: Store) -> Array:
    """The pointers between WordNet's synsets."""

    def make() -> list[Array]:
        folder = store.debian_package("wordnet-base") / "usr/share/wordnet"
        ends = []
        for name in dict.fromkeys(WORDNET_FILES.values()):
            for line in (folder / f"data.{name}").read_text("latin-1").splitlines():
                if line.startswith(" "):  # the licence
                    continue
                fields = line.split()
                first = 5 + 2 * int(fields[3], 16)  # after the words and the pointers' number
                for i in range(first, first + 4 * int(fields[first - 1]), 4):
                    ends += [name + fields[0], WORDNET_FILES[fields[i + 2]] + fields[i + 1]]
        return [np.unique(ends, return_inverse=True)[1].reshape(-1, 2)]

    return store.arrays("wordnet", ["edges"], make)[0]


def word_graph(store: Store, least_edges: int) -> tuple[Array, int]:
    """One edge from a word to each that ever follows it within a window; and the window's size.

    The window is the least that gives so many edges, and only the first words that do are kept.
    """

    def make() -> list[Array]:
        words = _words(texts.files(store))
        pairs = np.empty(0, np.int64)
        for window in range(1, MAX_WINDOW + 1):
            pairs = np.concatenate([pairs, words[:-window] << 32 | words[window:]])
            pairs.sort()
            pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
            if len(pairs) >= least_edges:
                edges = np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF])
                return [first_nodes(edges, least_edges), np.array([window])]
        raise BenchError(f"{len(words):,} words are too few for {least_edges:,} edges")

    edges, window = store.arrays(f"wordgraph-{least_edges}", ["edges", "window"], make)
    return edges, int(window[0])


def first_nodes(edges: Array, least_edges: int) -> Array:
    """The edges among nodes 0 to n, for the least n that has so many."""
    later = np.maximum(edges[:, 0], edges[:, 1])
    return np.asarray(edges[later <= np.searchsorted(np.bincount(later).cumsum(), least_edges)])


def _words(files: list[bytes]) -> Array:
    """The files as one sequence of words, which are numbered as they first appear."""
    batches = (b" ".join(files[i : i + BATCH_FILES]) for i in range(0, len(files), BATCH_FILES))
    numbers: dict[bytes, int] = {}
    with ProcessPoolExecutor(mp_context=get_context("fork")) as pool:
        parts = [
            np.array([numbers.setdefault(word, len(numbers)) for word in distinct], np.int64)[words]
            for distinct, words in pool.map(_split, batches)
        ]
    if len(numbers) < 2:
        raise BenchError("the texts have too few words")
    return np.concatenate(parts)


def _split(text: bytes) -> tuple[list[bytes], Array]:
    numbers: dict[bytes, int] = {}
    words = [numbers.setdefault(word, len(numbers)) for word in WORD.findall(text)]
    return list(numbers), np.array(words, np.int32)
