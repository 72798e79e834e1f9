"""Sweeps, pgbench's log, the first fast query, and what suites share."""

import importlib.util
import json
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np

from bench import plot, recall, report
from bench.clients import Load
from bench.common import BenchError
from bench.data import exact
from bench.recall import Point
from bench.report import Figure, Report
from bench.shared import Shared
from bench.stand import first_fast
from bench.sweep import SWEEPS, least_setting


def point(setting, level, micros=1):
    return Point(setting, level, level, micros, micros)


class Sweeps(unittest.TestCase):
    def test_the_last_step_is_narrowed(self):
        curve = SWEEPS["hnsw"].curve(lambda ef: point(ef, 1 - 0.9 / ef), 0.99)
        self.assertEqual([p.setting for p in curve], [10, 14, 20, 28, 40, 56, 80, 87, 95, 112])
        self.assertEqual(least_setting(curve, 0.99).setting, 95)

    def test_recalls_are_halved_by_their_miss_rate(self):
        curve = SWEEPS["flash"].curve(lambda asked: point(asked, asked + 0.003), 0.99)
        self.assertEqual([p.setting for p in curve[-4:]], [0.98, 0.9859, 0.9881, 0.99])

    def test_a_first_setting_that_is_enough(self):
        self.assertEqual(len(SWEEPS["hnsw"].curve(lambda ef: point(ef, 1), 0.99)), 1)

    def test_a_recall_out_of_reach(self):
        measure = mock.Mock(side_effect=lambda ef: point(ef, min(ef / 400, 0.98)))
        curve = SWEEPS["hnsw"].curve(measure, 0.99)
        self.assertEqual(measure.call_count, len(SWEEPS["hnsw"].values))
        self.assertEqual(least_setting(curve, 0.99).setting, 450)

    def test_frontier(self):
        points = [point(1, 0.9, 30), point(2, 0.8, 10), point(3, 0.9, 20), point(4, 0.95, 40)]
        self.assertEqual([p.setting for p in recall.frontier(points)], [2, 3, 4])


class Times(unittest.TestCase):
    def test_only_the_second_half_of_a_log_counts(self):
        micros = np.array([100_000] * 10 + [1000] * 960 + [2000] * 20)
        ends = 1_800_000_000_700_000 + micros.cumsum()
        one = np.column_stack([micros, *np.divmod(ends, 1_000_000)])
        self.assertEqual(Load.of(np.vstack([one, one])), Load(1960, 2000, 1960))

    def test_first_fast_query(self):
        ends, warm = np.array([1.0, 2, 3, 4]), np.array([10, 10, 100, 10])
        self.assertEqual(first_fast(ends, np.array([500, 31, 300, 10]), warm), 3)
        self.assertEqual(first_fast(ends, 4 * warm, warm), 4)


class Data(unittest.TestCase):
    @unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
    @mock.patch.object(exact, "TORCH_TILE_ROWS", 64)
    def test_pytorch_gives_numpys_answers(self):
        rows, queries = np.split(np.random.RandomState(3).randn(220, 6).astype(np.float32), [195])
        rows[7] = 0
        for metric in exact.METRICS:
            found = exact.nearest(rows, queries, metric, torch_device="cpu")
            np.testing.assert_array_equal(found, exact.nearest(rows, queries, metric))


class Sharing(unittest.TestCase):
    def test_a_thing_is_made_once(self):
        shared = Shared()
        with ThreadPoolExecutor(8) as pool:
            made = list(pool.map(lambda i: shared.once(i % 2, object), range(64)))
        self.assertEqual(made, made[:2] * 32)
        self.assertIsNot(made[0], made[1])

    def test_a_failure_is_not_repeated(self):
        shared, make = Shared(), mock.Mock(side_effect=BenchError)
        for _ in range(2):
            self.assertRaises(BenchError, shared.once, "index", make)
        self.assertEqual(make.call_count, 1)

    def test_each_figure_is_written_at_once(self):
        with tempfile.TemporaryDirectory() as name:
            written = Report("suite", {"CPU": "some"}, Path(name))
            written.section("rows").judge("growth", report.growth(4), Figure(9), Figure(2))
            self.assertIn("| 4.50× | at most 4× | **missed** |", written.path(".md").read_text())
            self.assertFalse(plot.draw([written.path(".json")], written.path(".png")))

            written.section("rows").add_curve("flash, CPU", [point(1, 0.9), point(2, 1, 5)])
            (section,) = json.loads(written.path(".json").read_text())["sections"]
            self.assertEqual(section["curves"]["flash, CPU"][1]["micros"], 5)
            self.assertTrue(plot.draw([written.path(".json")], written.path(".png")))

    def test_no_speed_makes_up_for_a_lower_recall(self):
        section = report.Section("", "")
        section.judge("", report.rate(10).missed("at equal recall"), Figure(99), Figure(1))
        self.assertEqual(section.rows[0].verdict, "**missed**")
