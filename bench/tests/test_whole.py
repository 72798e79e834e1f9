"""The exact answers, the sentences and the shingles of the suite for whole tables."""

import struct
import tempfile
import unittest
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np

from bench import copyformat, recall
from bench.common import K
from bench.data import exact, graphs, sentences, texts
from bench.data.sparse import SparseSet
from bench.data.store import Store
from bench.data.vectors import DenseSet
from bench.peers import minhash


def slices(text):
    return {text[i : i + 3] for i in range(len(text) - 2)}


@mock.patch.object(exact, "TILE_ROWS", 16)  # so that the sample spans tiles
class ExactAnswers(unittest.TestCase):
    def test_a_row_is_not_its_own_neighbour(self):
        rows = np.random.RandomState(1).rand(70, 4).astype(np.float32)
        known = graphs.neighbours(DenseSet("rows", "l2", rows, rows[:1], Store(Path())), 40)
        order = np.argsort(np.linalg.norm(rows[:40, np.newaxis] - rows, axis=2))
        np.testing.assert_array_equal(known.truth, order[:, 1 : K + 1])
        np.testing.assert_allclose(recall.recalls(known, order[:, :K].tolist()), 1 - 1 / K)

    def test_pairs_with_a_row_of_the_sample(self):
        random = np.random.RandomState(2)
        documents = [random.randint(97, 99, 14, np.uint8).tobytes() for _ in range(70)]
        rows, sets = texts.trigrams(documents), [slices(text) for text in documents]
        store = Store(Path(self.enterContext(tempfile.TemporaryDirectory())))
        data = SparseSet("rows", "jaccard", rows, rows, store)
        expected = {
            (a, b)
            for a, b in combinations(range(70), 2)
            if a < 40 and 5 * len(sets[a] & sets[b]) >= 4 * len(sets[a] | sets[b])
        }
        self.assertTrue(10 < len(expected) < 1000)
        self.assertEqual(graphs.pairs(data, 40, 0.2), expected)


class Text(unittest.TestCase):
    def test_sentences_differ_in_more_than_case_and_spacing(self):
        first, second = "a line that is long enough", "another line, long enough"
        lines = [first, "too short by far", f"\t{first.upper()} ", "x" * 40, second, f"{first} too"]
        self.assertEqual(sentences.distinct(lines, 2), [first, second])

    def test_the_peers_get_byte_trigrams(self):
        for text in (b"abc", b"aaaa", "déjà vu, déjà vu".encode()):
            self.assertCountEqual(minhash.trigrams(text), slices(text))

    def test_the_server_gets_utf8(self):
        expected = struct.pack(">hiii", 2, 4, 0, 3) + b"a\xc3\xa9"
        self.assertEqual(list(copyformat.text_tuples(["aé"])), [expected])
