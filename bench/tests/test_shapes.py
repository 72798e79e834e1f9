"""The cells of the suite shapes, their right answers, the search for the peer, and the summary."""

import math
import unittest
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from bench.common import BenchError
from bench.data.store import Store
from bench.data.vectors import DenseSet
from bench.report import Section
from bench.suites.shapes import cells, peer, plans, truth
from bench.suites.shapes.metadata import SHARES, Metadata, value_of
from bench.suites.shapes.peer import Verdict
from bench.suites.shapes.plans import Plan, Reply, Run
from bench.suites.shapes.summary import Outcome, summarise
from bench.suites.shapes.truth import Truth

ROWS, QUERIES = np.split(np.random.RandomState(5).randn(2200, 8).astype(np.float32), [2000])
METADATA = Metadata(DenseSet("normal", "cosine", ROWS, QUERIES, Store(Path())), 6)
CELLS = {cell.name: cell for cell in cells.all_cells(METADATA)}


class Cells(unittest.TestCase):
    def test_each_share_keeps_its_run_of_ranks(self):
        _, _, tenants, topics, tenant_ranks, topic_ranks = METADATA.table().T
        for share, count in zip(SHARES, (10, 10, 20, 200, 1000), strict=True):
            for values, ranks in ((tenants, tenant_ranks), (topics, topic_ranks)):
                kept = sorted(ranks[values == value_of(share)])
                self.assertEqual(kept, list(METADATA.ranks[share]))
                self.assertEqual(len(kept), count)

    def test_far_rows_are_far(self):
        self.assertLess(CELLS["btree/random/10%"].truth.passed_over(), 0.02)
        self.assertGreater(CELLS["btree/far/10%"].truth.passed_over(), 0.2)

    def test_a_statement_has_its_query_and_its_condition(self):
        statement = CELLS["filter-column/far/1%"].statements[2]
        self.assertIn("WHERE topic_price BETWEEN 20e-2 AND 39e-2 ORDER BY", statement)
        numbers = statement.partition("'[")[2].partition("]'")[0].split(",")
        np.testing.assert_array_equal(np.array(numbers, np.float32), METADATA.queries("far")[2])

    def test_thresholds_leave_few_matches(self):
        for name, count in (("match-documents/called", 3), ("threshold", 10)):
            self.assertEqual([len(right) for right in CELLS[name].truth.wanted], [count] * 6)

    def test_cells_are_chosen_by_whole_parts_of_their_names(self):
        def names(*patterns):
            return [cell.name for cell in cells.chosen(list(CELLS.values()), patterns)]

        self.assertEqual(names("jsonb*/far/1%"), ["jsonb-gin/far/1%", "jsonb-text/far/1%"])
        self.assertEqual(names("threshold", " TOP-10/"), ["top-10", "threshold"])
        self.assertEqual(names("*"), list(CELLS))
        self.assertRaisesRegex(BenchError, '"tree" matches no cell', names, "btree", "tree")


class Answers(unittest.TestCase):
    DISTANCES = np.array([[0.4, 0.1, 0.3, 0.2, 0.3, 0.9]])

    def test_a_tie_is_a_hit_and_a_repeat_is_not(self):
        right = Truth(self.DISTANCES, kept=np.arange(6) != 1, limit=2)
        recalls = [right.recall(0, ids) for ids in ([3, 2], [3, 4], [3, 3], [0, 5], [])]
        self.assertEqual(recalls, [1, 1, 0.5, 0, 0])
        self.assertRaisesRegex(BenchError, "fails the filter", right.recall, 0, [1])

    def test_a_threshold(self):
        right = Truth(self.DISTANCES, radii=truth.radii_of(self.DISTANCES, 2))
        self.assertEqual([right.recall(0, ids) for ids in ([1, 3], [3])], [1, 0.5])
        self.assertRaisesRegex(BenchError, "beyond the threshold", right.recall, 0, [2])

    def test_order(self):
        self.assertTrue(Truth(self.DISTANCES).in_order(0, [1, 4, 2, 0]))
        self.assertFalse(Truth(self.DISTANCES).in_order(0, [3, 1]))

    def test_groups(self):
        least = truth.least_by_group(self.DISTANCES, np.array([2, 0, 1, 0, 2, 1]))
        self.assertEqual(least.tolist(), [[0.1, 0.3, 0.3]])


class Peer(unittest.TestCase):
    def sweep(self, needed_ef, needed_tuples=0, slow_ef=math.inf):
        """The settings that reached the recall, and the number tried."""
        tried, reached = [], []

        def attempt(plan):
            ef, tuples = (plan.settings[f"hnsw.{n}"] for n in ("ef_search", "max_scan_tuples"))
            tried.append(plan)
            if ef >= slow_ef:
                return Verdict.SLOW
            if ef < needed_ef or tuples < needed_tuples:
                return Verdict.MISSED
            reached.append((ef, tuples))
            return Verdict.REACHED

        self.assertEqual(peer.sweep(attempt, "strict_order"), bool(reached))
        return reached, len(tried)

    def test_the_least_ef_search_is_found_even_if_the_greatest_is_slow(self):
        for needed in (1, 10, 11, 37, 200, 900, 1000):
            for slow in (math.inf, 2 * max(needed, 10)):
                ef, tuples = min(self.sweep(needed, slow_ef=slow)[0])
                self.assertLessEqual(ef, peer.EF_STEP * max(needed, 10))
                self.assertEqual(tuples, 5000)

    def test_the_limit_on_tuples_is_raised(self):
        self.assertEqual(min(self.sweep(10, 50_000)[0]), (10, 100_000))
        self.assertEqual(min(self.sweep(10, 500_000)[0]), (10, 2**31 - 1))

    def test_a_hopeless_scan_is_given_up_early(self):
        self.assertEqual(self.sweep(10, slow_ef=0), ([], 2))
        self.assertEqual(self.sweep(2000), ([], 3))

    def test_verdicts(self):
        def verdict(*replies):
            return peer.verdict(replies, 10, 0.95, 100)

        good, fair = Reply(100, 1), Reply(100, 0.9)
        self.assertIsNone(verdict(Reply(400, 1)))
        self.assertIs(verdict(Reply(500, 1)), Verdict.SLOW)
        self.assertIs(verdict(*[fair] * 5, *[good] * 5), Verdict.REACHED)
        self.assertIs(verdict(*[fair] * 6), Verdict.MISSED)
        self.assertIs(verdict(good, Reply(300, 0, timed_out=True)), Verdict.SLOW)
        self.assertIs(verdict(*[Reply(160, 1)] * 10), Verdict.SLOW)

    def test_plans_take_turns_and_count_with_their_faster_pass(self):
        order = []

        def client(name, times):
            def run(queries, _):
                order.append(name)
                return Run(Plan(name), [Reply(times.pop(0), 1)] * len(queries))

            return SimpleNamespace(plan=Plan(name), cell=CELLS["top-10"], run=run)

        runs = plans.take_turns([client("a", [1, 9, 2, 4]), client("b", [5, 7, 8, 8])], 2, 1)
        self.assertEqual("".join(order), "abbaabba")
        self.assertEqual([(run.micros, len(run.replies)) for run in runs], [(3, 6), (6, 6)])


class Summary(unittest.TestCase):
    def summary(self, missing=None):
        ratios = {name: 2 if "/far/" in name else 50 for name in CELLS if name != missing}
        ratios |= {"top-10": 1.5, "nothing/like": 0.6}
        outcomes = {name: Outcome(ratio, ratio, None, 1) for name, ratio in ratios.items()}
        section = Section("", "")
        summarise(section, list(CELLS.values()), outcomes)
        return section.tables[0], {row.measure: row for row in section.rows}

    def test_means_and_the_least_ratio(self):
        grid, rows = self.summary()
        self.assertIn(["btree", *["50"] * 5, *["2"] * 5, "10"], grid)
        self.assertEqual(str(rows["least ratio"].flash), "1.5 × (top-10)")
        mean = rows["geometric mean, the four main filters"]
        self.assertEqual((round(mean.flash.value, 9), mean.verdict), (10, "met"))

    def test_no_target_is_met_without_every_cell(self):
        _, rows = self.summary(missing="btree/far/1%")
        for measure in ("least ratio", "geometric mean, the four main filters"):
            self.assertEqual(rows[measure].verdict, "**missed**")
