"""File formats, and exact answers against plain searches that share no code with them."""

import math
import random
import tempfile
import unittest
from collections import Counter
from pathlib import Path
from unittest import mock

import h5py
import numpy as np

from bench.common import BenchError, K
from bench.data import exact, sparse, texts, vectors
from bench.data.store import Store


def write_fvecs(path, rows):
    path.write_bytes(b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in rows))


class DataTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.store = Store(self.folder / "cache", texts=self.folder / "texts")
        self.rows = np.random.default_rng(1).normal(3, 1, (2100, 7)).astype(np.float32)
        self.enterContext(mock.patch.object(exact, "TILE_ROWS", 299))  # the last has under K rows
        self.enterContext(mock.patch("bench.data.store.say"))

    def test_dense_truth(self):
        query = np.float32([1, 2, 3, 4, 3, 2, 1])
        plain = {
            "l2": lambda row: math.dist(row, query),
            "ip": lambda row: -float(row @ query),
            "cosine": lambda row: -float(row @ query) / math.hypot(*row),
        }
        for metric, distance in plain.items():
            expected = np.argsort([distance(row) for row in self.rows])[:K]
            found = exact.nearest(self.rows, query[np.newaxis], metric)[0]
            self.assertEqual(list(found), list(expected), metric)

    def test_fvecs_pair(self):
        write_fvecs(self.folder / "x_base.fvecs", self.rows[:50])
        write_fvecs(self.folder / "x_query.fvecs", self.rows[5:8])
        data = vectors.load(self.store, str(self.folder / "x_base.fvecs"))
        np.testing.assert_array_equal(data.base, self.rows[:50])
        self.assertEqual(list(data.truth[:, 0]), [5, 6, 7])

    def test_lone_fvecs_has_queries_held_out(self):
        write_fvecs(self.folder / "x.fvecs", self.rows)
        data = vectors.load(self.store, str(self.folder / "x.fvecs"))
        self.assertEqual(len(data.queries), 1000)
        self.assertCountEqual(map(bytes, [*data.base, *data.queries]), map(bytes, self.rows))

    def test_damaged_fvecs(self):
        for rows in ([], [self.rows[0], self.rows[1, :3]], [self.rows[0, :1], self.rows[1, :3]]):
            write_fvecs(self.folder / "x.fvecs", rows)
            with self.assertRaisesRegex(BenchError, "x.fvecs"):
                vectors.read_fvecs(self.folder / "x.fvecs")

    def test_hdf5(self):
        with h5py.File(self.folder / "x.hdf5", "w") as file:
            file["train"], file["test"] = self.rows[:50], 9 * self.rows[5:8]
            file.attrs["distance"] = "angular"
        data = vectors.load(self.store, str(self.folder / "x.hdf5"), rows=20)
        self.assertEqual((data.metric, len(data.base)), ("cosine", 20))
        self.assertEqual(list(data.truth[:, 0]), [5, 6, 7])

    def test_trigrams(self):
        rows = texts.trigrams([b"ababa", b"\xff\x01\x02"])
        self.assertEqual(list(rows.indptr), [0, 2, 3])
        self.assertEqual(list(rows.indices), [0x616261, 0x626162, 0xFF0102])
        self.assertEqual(list(rows.weights), [2, 1, 1])

    def test_pieces_are_as_long_as_can_be(self):
        files = [bytes(1000), bytes(450), bytes(10)]
        self.assertEqual([len(piece) for piece in texts.cut(files, 6)], [225] * 6)
        with self.assertRaisesRegex(BenchError, "too few"):
            texts.cut(files, 100)

    def test_sparse_truth(self):
        generator = random.Random(2)
        self.store.texts.mkdir()
        for number in range(2000):
            text = generator.choices("aaabbcdefghijklmnop ", k=generator.randrange(3, 200))
            (self.store.texts / str(number)).write_text("".join(text))
        files = [path.read_bytes() for path in self.store.texts.iterdir()]
        frequency = Counter(
            trigram
            for text in files
            for trigram in {int.from_bytes(text[i : i + 3]) for i in range(len(text) - 2)}
        )

        def vector(rows, i):
            row = rows.rows(i, i + 1)
            pairs = zip(row.indices.tolist(), row.weights.tolist(), strict=True)
            return {t: count * math.log(len(files) / frequency[t]) for t, count in pairs}

        def cosine(a, b):
            product = sum(a[t] * b[t] for t in a.keys() & b.keys())
            return 1 - product / math.hypot(*a.values()) / math.hypot(*b.values())

        def jaccard(a, b):
            return 1 - len(a.keys() & b.keys()) / len(a.keys() | b.keys())

        self.enterContext(mock.patch.object(sparse, "MOST_COMMON", 50))
        for distance in (jaccard, cosine):
            data = texts.load(self.store, "source", distance.__name__, queries=5)
            base = [vector(data.base, i) for i in range(len(data.base))]
            for query, ids in enumerate(data.truth):
                asked = vector(data.queries, query)
                expected = sorted(distance(asked, row) for row in base)[:K]
                np.testing.assert_allclose(data.distances(query, ids), expected, atol=1e-6)
