"""The queries and the COPY data of the suite for sets."""

import unittest
from pathlib import Path

import numpy as np

from bench import copyformat
from bench.common import BenchError
from bench.data import edits, texts
from bench.data.store import Store


def random_rows(metric):
    random = np.random.RandomState(1)
    rows = texts.trigrams([random.randint(97, 110, 300, np.uint8).tobytes() for _ in range(120)])
    idf = np.ones(texts.DIMENSIONS, np.float32)
    return texts.SparseSet(
        "rows", metric, rows.rows(0, 100), rows.rows(100, 120), idf, Store(Path())
    )


class NearDuplicates(unittest.TestCase):
    def test_each_is_near_its_original_and_not_equal(self):
        for metric in texts.METRICS:
            data, originals = edits.near_duplicates(random_rows(metric), 60, 40, 0.8)
            distances = [data.distances(i, originals[i : i + 1])[0] for i in range(40)]
            self.assertEqual(len(set(originals)), 40)
            self.assertLess(originals.max(), 60)
            self.assertTrue(0 < min(distances) < 0.05, distances)
            self.assertTrue(0.1 < max(distances) <= 0.2, distances)

    def test_too_few_rows(self):
        with self.assertRaisesRegex(BenchError, "too few"):
            edits.near_duplicates(random_rows("jaccard"), 10, 11, 0.8)


class SparseTuples(unittest.TestCase):
    def encode(self, values):
        return b"".join(copyformat.sparse_tuples(np.array([0, 2]), np.array([0, 6]), values, 9, 5))

    def test_as_a_set(self):
        expected = [4, 5, 36, 1, 0, 23, 2, 1, 4, 0, 4, 6]
        self.assertEqual(self.encode(None), b"\0\2" + np.array(expected, ">i4").tobytes())

    def test_as_a_vector(self):
        expected = [4, 5, 24, 9, 2, 1, 7, 0x3F800000, 0x40000000]
        found = self.encode(np.array([1, 2], np.float32))
        self.assertEqual(found, b"\0\2" + np.array(expected, ">i4").tobytes())
