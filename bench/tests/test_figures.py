"""Recall, interpolation and verdicts."""

import unittest
from types import SimpleNamespace

import numpy as np

from bench import recall, report
from bench.recall import Point
from bench.report import Figure


def curve(*pairs):
    return [Point(None, level, level, micros, micros) for level, micros in pairs]


class FiguresTest(unittest.TestCase):
    def test_ties_are_hits_and_repeats_are_not(self):
        distance = np.array([*range(10), 9, 9.01])
        data = SimpleNamespace(truth=[np.arange(10)] * 4, distances=lambda _, ids: distance[ids])
        answers = [[*range(9), 10], [*range(9), 11], [0] * 10, []]
        self.assertEqual(list(recall.recalls(data, answers)), [1, 0.9, 0.1, 0])

    def test_worst_tenth(self):
        point = Point.of(None, np.array([0.2, 0.4] + [1] * 18), np.ones(20))
        self.assertEqual((point.recall, point.worst_tenth), (0.93, 0.3))

    def test_interpolation_is_exact_for_a_power_law(self):
        self.assertAlmostEqual(recall.micros_at(curve((0.9, 100), (0.99, 1000)), 0.95), 200)

    def test_dominated_points_are_ignored(self):
        points = curve((0.9, 100), (0.94, 5000), (0.99, 1000), (0.96, 2000))
        self.assertAlmostEqual(recall.micros_at(points, 0.95), 200)

    def test_nothing_is_extrapolated(self):
        points = curve((0.97, 100), (0.98, 300))
        self.assertEqual(recall.micros_at(points, 0.95), 100)
        self.assertIsNone(recall.micros_at(points, 0.99))

    def test_verdicts(self):
        for target, own, peer, verdict in (
            (report.faster(10), 1, 10, "met"),
            (report.faster(10), 1.1, 10, "**missed**"),
            (report.faster(None), 1, 10, "no target"),
            (report.rate(50), 500, 10, "met"),
            (report.rate(50), 10, 500, "**missed**"),
            (report.share(0.3), 3, 10, "met"),
            (report.share(0.3), 3.1, 10, "**missed**"),
            (report.share(0.3), 3, None, "skipped: the peer was not run"),
            (report.at_least(0.95), 0.9499, 1, "**missed**"),
            (report.under(32, "MB"), 32, None, "**missed**"),
            (report.under(32, "MB"), None, 4, "skipped: flash was not run"),
        ):
            section = report.Section("", "")
            section.judge("", target, own and Figure(own), peer and Figure(peer))
            self.assertEqual(section.rows[0].verdict, verdict, (target.text, own, peer))
