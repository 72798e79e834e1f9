"""The data set patches, its encoding as halfvec, and the reports of restarts and of growth."""

import importlib.util
import math
import struct
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

from bench import copyformat, restarts
from bench.common import BenchError, library
from bench.data import patches, pictures
from bench.data.store import Store
from bench.report import NO_TARGET, Figure, Report, Section
from bench.search import Pass
from bench.server import MB
from bench.suites.scale import parts


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class Patches(unittest.TestCase):
    noise = np.random.RandomState(4).randint(256, size=(65, 65), dtype=np.uint8)

    def describe(self, picture, angle=0.0, mirror=1):
        torch = library("torch")
        window = torch.tensor([[32, 32, angle, mirror]], dtype=torch.float)
        return patches.describe(torch.tensor(picture.copy()).float(), window)[0].numpy()

    def make(self, count):
        picture = np.hstack([self.noise, np.zeros_like(self.noise)])
        with mock.patch.object(pictures, "photographs", lambda _: [picture]):
            return patches.make(Store(Path()), count, 24)

    def test_a_ramp_has_one_direction(self):
        ramp = np.tile(np.arange(65), (65, 1))
        for picture, direction in ((ramp, 0), (ramp.T, 2), (-ramp, 4), (ramp - ramp.T, 7)):
            histograms = self.describe(picture).reshape(patches.DIRECTIONS, -1)
            self.assertAlmostEqual(np.linalg.norm(histograms[direction]), 1, places=4)

    def test_a_window_turns_and_mirrors_as_the_picture_does(self):
        turned, mirrored = self.describe(self.noise, math.pi / 2), self.describe(self.noise, 0, -1)
        np.testing.assert_allclose(turned, self.describe(np.rot90(self.noise)), atol=1e-4)
        np.testing.assert_allclose(mirrored, self.describe(self.noise[:, ::-1]), atol=1e-4)
        self.assertGreater(np.linalg.norm(turned - mirrored), 0.1)

    def test_rows_are_distinct_and_of_unit_length(self):
        rows = self.make(1000)
        self.assertEqual(np.unique(rows, axis=0).shape, (1000, 24))
        np.testing.assert_allclose(np.linalg.norm(rows.astype(float), axis=1), 1, atol=1e-3)
        np.testing.assert_array_equal(rows, self.make(1000))

    def test_equal_rows_are_dropped(self):
        torch = library("torch")
        rows = torch.eye(8).half().repeat(3, 1)
        self.assertEqual(
            patches._distinct(rows, 8, torch.Generator()).sum(axis=0).tolist(), [1] * 8
        )
        self.assertRaisesRegex(BenchError, "repeat", patches._distinct, rows, 9, torch.Generator())

    def test_too_few_windows(self):
        self.assertRaisesRegex(BenchError, "too few", self.make, 100_000)


class Encoding(unittest.TestCase):
    def test_halfvec(self):
        (encoded,) = copyformat.dense_tuples(np.array([[1, -0.5]], np.float16), "halfvec(2)", 7)
        self.assertEqual(encoded, struct.pack(">hiiihhee", 2, 4, 7, 8, 2, 0, 1, -0.5))


class Reports(unittest.TestCase):
    def test_only_files_that_were_kept_meet_the_target(self):
        queries = Pass(np.ones(150), [])
        for kept, written, met in ((MB, 0, True), (MB, 1, False), (0, 0, False)):
            section, restart = (
                Section("", ""),
                restarts.Restart(1, 1, queries, queries, kept, written),
            )
            restarts.judge(section, "a crash", restart)
            self.assertEqual(section.rows[-1].verdict == "met", met)

    def test_growth_is_judged_between_sizes_ten_times_apart(self):
        sections = {rows: Section("", "") for rows in (1, 10, 100, 300)}
        for section, micros in zip(sections.values(), (2, 6, 30, 31), strict=True):
            section.judge("query time", NO_TARGET, Figure(micros, "µs"), None)
        sections[300].remark("gpu", NO_TARGET, "**failed**")
        with tempfile.TemporaryDirectory() as name:
            report = Report("scale", {}, Path(name))
            parts.summarize(report, sections)
        (summary,) = report.sections
        verdicts = [(row.ratio, row.verdict) for row in summary.rows]
        self.assertEqual(verdicts, [(3, "met"), (5, "**missed**")])
        self.assertEqual(summary.tables[0][-1], ["gpu", "", "", "", "**failed**"])
