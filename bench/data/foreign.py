"""Queries that are drawn from other data than a data set's rows."""

import sysconfig
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.common import Array, BenchError, library
from bench.data import pictures, sentences, texts, vectors
from bench.data.sparse import SparseSet
from bench.data.store import QUERIES, SEED, Store
from bench.data.vectors import DenseSet

SIDE = 28  # of a picture of fashion
CROP = 8 * SIDE
MOSAIC = 20  # pictures along each side
PHRASE_WORDS = 5
LINES_DRAWN_FROM = 50 * QUERIES


def dense(data: DenseSet) -> DenseSet:
    """The same rows with as many foreign queries."""
    return replace(data, queries=np.array(queries(data.store, data.name)[: len(data.queries)]))


def queries(store: Store, name: str) -> Array:
    """For a dense data set that SOURCES names."""

    def make() -> list[Array]:
        drawn = np.random.RandomState(SEED).permutation(SOURCES[name][1](store))
        return [drawn[:QUERIES].astype(np.float32)]

    return store.arrays(f"{name}.foreign", ["queries"], make)[0]


def sparse(data: SparseSet) -> SparseSet:
    return replace(data, queries=texts.trigrams(_other_files(data.store)[: len(data.queries)]))


def origin(store: Store, name: str) -> str:
    """In a few words, for the report."""
    other = "`--other-texts`" if store.other_texts else "Python's library"
    return SOURCES.get(name, ("files of {}",))[0].format(other)


def _other_files(store: Store) -> list[bytes]:
    if store.other_texts:
        files = list(texts.shuffled_files(replace(store, texts=store.other_texts)))
        if not files:
            raise BenchError(f"{store.other_texts} holds no text file")
        return files
    root = Path(sysconfig.get_path("stdlib"))
    paths = sorted([*root.glob("*.py"), *root.glob("*/*.py")])
    heads = (path.read_bytes()[: texts.HEAD_BYTES] for path in paths)
    files = [head for head in heads if len(head) >= texts.LEAST_PIECE_BYTES]
    return [files[i] for i in np.random.RandomState(SEED).permutation(len(files))]


def _crops(store: Store) -> Array:
    cv2 = library("cv2")
    crops = [
        cv2.resize(picture[y : y + CROP, x : x + CROP], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        for picture in pictures.photographs(store)
        for y in range(0, picture.shape[0] - CROP + 1, CROP)
        for x in range(0, picture.shape[1] - CROP + 1, CROP)
    ]
    return np.array([crop.ravel() for crop in crops if crop.any()])


def _phrases(store: Store) -> Array:
    words = vectors.load(store, "words").queries
    chosen = np.random.RandomState(SEED).randint(len(words), size=(QUERIES, PHRASE_WORDS))
    sums = words[chosen].sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def _garments(store: Store) -> Array:
    images = vectors.load(store, "fashion").base[: MOSAIC**2].astype(np.uint8)
    mosaic = images.reshape(MOSAIC, MOSAIC, SIDE, SIDE).swapaxes(1, 2).reshape(MOSAIC * SIDE, -1)
    return pictures.at_keypoints(mosaic)


def _lines(store: Store) -> Array:
    lines = sentences.distinct(sentences.lines_of(_other_files(store)), LINES_DRAWN_FROM)
    order = np.random.RandomState(SEED).permutation(len(lines))[:QUERIES]
    return sentences.embed([lines[i] for i in order], store.model)


SOURCES: dict[str, tuple[str, Callable[[Store], Array]]] = {
    "fashion": ("crops of the photographs", _crops),
    "words": (f"phrases of {PHRASE_WORDS} held-out words", _phrases),
    "sift": ("SIFT of fashion's pictures", _garments),
    "sentences": ("lines of {}", _lines),
}
