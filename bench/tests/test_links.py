"""The graphs that PageRank is measured on."""

import tempfile
import unittest
from pathlib import Path

from bench.common import BenchError
from bench.data import links
from bench.data.store import Store


class WordGraph(unittest.TestCase):
    def graph(self, least_edges):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name, "texts")
            folder.mkdir()
            (folder / "text").write_text("to be, or not 2 to be: that")
            edges, window = links.word_graph(Store(Path(name), texts=folder), least_edges)
            return edges.tolist(), window

    def test_a_pair_is_one_edge(self):
        self.assertEqual(self.graph(5), ([[0, 1], [1, 2], [1, 4], [2, 3], [3, 0]], 1))

    def test_only_the_first_words_are_kept(self):
        self.assertEqual(self.graph(2), ([[0, 1], [1, 2]], 1))

    def test_the_window_widens(self):
        edges, window = self.graph(6)
        self.assertEqual(window, 2)
        self.assertIn([0, 2], edges)

    def test_too_few_words(self):
        with self.assertRaisesRegex(BenchError, "too few"):
            self.graph(100)
