"""The exact answers and the COPY data for bit vectors, L1 and multi-vector rows."""

import struct
import unittest
from pathlib import Path

import numpy as np

from bench import copyformat
from bench.common import BenchError
from bench.data import exact, hashes
from bench.data.store import Store
from bench.data.tokens import TokenSet
from bench.suites.bits import check_groups

ROWS = np.array([[1, -2, 0], [4, 4, 4], [-1, -1, 3]], np.float32)
QUERY = np.array([1, 1, -1], np.float32)


class Distances(unittest.TestCase):
    def test_l1_and_hamming(self):
        self.assertEqual(exact.distances(ROWS, QUERY, "l1").tolist(), [4, 11, 8])
        self.assertEqual(exact.distances(ROWS, QUERY, "hamming").tolist(), [1, 1, 3])
        self.assertEqual(exact.nearest(ROWS, QUERY[np.newaxis], "l1", 3).tolist(), [[0, 2, 1]])

    def test_maxsim_takes_the_best_vector_of_a_row(self):
        data = TokenSet(np.array([0, 2, 3]), ROWS, np.array([[QUERY, -QUERY]]), Store(Path()))
        self.assertEqual(data.distances(0, np.array([1, 0])).tolist(), [0, -5])


class Bits(unittest.TestCase):
    def test_bits_are_the_signs(self):
        encoded = b"".join(copyformat.dense_tuples(ROWS[2:], "bit(3)", 7))
        self.assertEqual(encoded, struct.pack(">hiiiiB", 2, 4, 7, 5, 3, 0b00100000))

    def test_a_brighter_picture_has_the_same_hash(self):
        parts = np.random.RandomState(1).uniform(0, 100, (2, hashes.SIDE, hashes.SIDE))
        plain, brighter = hashes.perceptual_hashes(parts), hashes.perceptual_hashes(2 * parts + 9)
        self.assertTrue(np.array_equal(plain, brighter))
        self.assertGreater(np.count_nonzero(plain[0] != plain[1]), 16)

    def test_wrong_groups_are_noticed(self):
        bits = np.arange(64) < np.array([[0], [4], [40]])
        check_groups(bits, np.array([0, 1]), np.array([0, 0]))
        for members, groups in ([0], [0]), ([0, 1], [0, 1]), ([0, 1, 2], [0, 0, 0]):
            with self.assertRaises(BenchError):
                check_groups(bits, np.array(members), np.array(groups))
