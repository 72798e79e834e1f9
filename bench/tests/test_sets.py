"""The rows, the queries and the COPY data of the suites for sets and for keywords."""

import tempfile
import unittest
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import copyformat
from bench.common import BenchError
from bench.data import edits, labels, passages, texts
from bench.data.sparse import SparseRows, SparseSet
from bench.data.store import Store


def random_rows(metric):
    random = np.random.RandomState(1)
    rows = texts.trigrams([random.randint(97, 110, 300, np.uint8).tobytes() for _ in range(120)])
    return SparseSet("rows", metric, rows.rows(0, 100), rows.rows(100, 120), Store(Path()))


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


class Filters(unittest.TestCase):
    def test_near_rows_are_ranked_first_and_far_rows_last(self):
        store = Store(Path(self.enterContext(tempfile.TemporaryDirectory())))
        far = labels.far_away(replace(random_rows("jaccard"), store=store), 3)
        near = labels.near_by(far)
        self.assertEqual(sorted(near.labels), list(range(100)))
        self.assertEqual(near.passed_over(3), 0)
        self.assertGreater(far.passed_over(3), 0.5)


class Distances(unittest.TestCase):
    def test_inner_product_and_containment(self):
        base, queries = texts.trigrams([b"ababab", b"xyz"]), texts.trigrams([b"abac"])
        for metric, expected in (("ip", [-2, 0]), ("containment", [0.5, 1])):
            data = SparseSet("rows", metric, base, queries, Store(Path()))
            self.assertEqual(data.distances(0, np.arange(2)).tolist(), expected)
            self.assertEqual(np.hstack(list(data.tiles())).tolist(), [expected])


class Edits(unittest.TestCase):
    def test_a_quotation_differs_from_a_long_document_in_a_few_bytes(self):
        runs, origins = edits.quotations([b"0" * 99, b"1" * 100, b"2" * 200], 2, 30, 100, 4)
        self.assertEqual(origins.tolist(), [1, 2])
        self.assertEqual([len(run) for run in runs], [30, 30])
        self.assertEqual([runs[0].count(b"1"), runs[1].count(b"2")], [26, 26])
        with self.assertRaisesRegex(BenchError, "too few"):
            edits.quotations([b"0" * 99], 1, 30, 100, 4)

    def test_a_row_is_similar_to_its_group_alone(self):
        data = edits.similar_groups(Store(Path()), 200, size=50, group=20, kept=40)
        [distances] = replace(data, queries=data.base).tiles()
        self.assertEqual(set((distances < 0.65).sum(axis=1)), {20})
        self.assertEqual(set((distances < 0.95).sum(axis=1)), {20})


class Passages(unittest.TestCase):
    TEN = "one two three four five six seven eight nine ten"

    def test_they_differ_in_their_words(self):
        given = [f" {self.TEN}\n", "too short", f"{self.TEN.upper()}, 42.", f"{self.TEN} more"]
        self.assertEqual(passages.distinct(given), [self.TEN, given[3]])

    def test_prose_is_taken_from_markup_and_from_comments(self):
        page = f"<pre>{self.TEN} code</pre><p id=a>{self.TEN} <b>&lt;b</b></p><li>{self.TEN}</li>"
        self.assertEqual(passages.html_paragraphs(page), [f"{self.TEN} <b", self.TEN])
        found = passages.comments(b"/** a\n * b */ c = d / *e; /* f */")
        self.assertEqual([comment.split() for comment in found], [["a", "b"], ["f"]])

    def test_a_phrase_is_a_run_of_words(self):
        found = passages.phrases([self.TEN] * 100)
        self.assertTrue(all(f" {phrase} " in f" {self.TEN} " for phrase in found))
        self.assertEqual({len(phrase.split()) for phrase in found}, set(range(3, 10)))


class SparseTuples(unittest.TestCase):
    ROWS = SparseRows(np.array([0, 2]), np.array([0, 1]), np.array([1, 2], np.float32))
    VALUES = (0x3F800000, 0x40000000)

    def check(self, metric, column_type, words):
        keys = np.array([0, 6])
        data = SparseSet("rows", metric, self.ROWS, self.ROWS, Store(Path()), None, keys, 9)
        found = b"".join(copyformat.element_tuples(data, self.ROWS, column_type))
        self.assertEqual(found, b"\0\2" + np.array([4, 0, 4 * len(words), *words], ">i4").tobytes())

    def test_each_type(self):
        self.check("jaccard", "", [1, 0, 23, 2, 1, 4, 0, 4, 6])
        self.check("ip", "", [9, 2, 1, 7, *self.VALUES])
        self.check("ip", "sparsevec(9)", [9, 2, 0, 0, 6, *self.VALUES])

    def test_reading_vectors(self):
        tuples = ([24, 9, 2, 1, 7, *self.VALUES], [8, 9, 0])
        body = b"".join(b"\0\1" + np.array(words, ">i4").tobytes() for words in tuples)
        rows, dimensions = copyformat.read_sparse(copyformat.HEADER + body + copyformat.TRAILER)
        self.assertEqual([part.tolist() for part in rows.arrays()], [[0, 2, 2], [0, 6], [1, 2]])
        self.assertEqual(dimensions, 9)
