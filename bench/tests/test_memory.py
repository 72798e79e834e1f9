"""The suite "memory": finding a cgroup, and choosing the peer's setting."""

import tempfile
import unittest
from pathlib import Path

from bench import cgroup
from bench.common import Unavailable
from bench.recall import Point
from bench.suites.memory import peer_setting
from bench.suites.memory_limit import Usage

CPU = "30 25 0:26 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu"
MEMORY = "31 25 0:27 / /sys/fs/cgroup/memory rw shared:9 - cgroup cgroup rw,memory"
UNIFIED = "32 25 0:28 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw"
CONTAINER = "33 25 0:27 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory"


class Cgroups(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def own(self, groups, mounts):
        (self.directory / "cgroup").write_text("\n".join(groups))
        (self.directory / "mountinfo").write_text("\n".join(mounts))
        return str(cgroup.own(self.directory))

    def test_the_hierarchy_with_the_memory_controller_is_found(self):
        both = ["4:memory:/box/a", "1:cpu:/b", "0::/c"]
        self.assertEqual(self.own(both, [UNIFIED, CPU, MEMORY]), "/sys/fs/cgroup/memory/box/a")
        self.assertEqual(self.own(both, [CONTAINER]), "/sys/fs/cgroup/memory/a")
        self.assertEqual(self.own(both[1:], [CPU, UNIFIED]), "/sys/fs/cgroup/unified/c")
        self.assertRaises(Unavailable, self.own, both, [CPU, UNIFIED])

    def test_a_child_that_cannot_limit_memory_is_removed(self):
        with self.assertRaisesRegex(Unavailable, "is not a cgroup"), cgroup.child(self.directory):
            pass
        (self.directory / "cgroup.procs").touch()
        with self.assertRaisesRegex(Unavailable, "no memory"), cgroup.child(self.directory):
            pass
        self.assertEqual([path.name for path in self.directory.iterdir()], ["cgroup.procs"])

    def test_the_second_version_gets_a_limit_and_no_swap(self):
        (self.directory / "memory.swap.max").write_text("max")
        cgroup.Cgroup(self.directory, cgroup.VERSIONS[1]).limit(4096)
        written = {path.name: path.read_text() for path in self.directory.iterdir()}
        self.assertEqual(written, {"memory.max": "4096", "memory.swap.max": "0"})


class Figures(unittest.TestCase):
    def test_the_peer_needs_no_more_recall_than_flash_has(self):
        curve = [Point(ef, recall, 0, 0, 0) for ef, recall in ((10, 0.9), (20, 0.95), (40, 0.99))]
        chosen = [peer_setting(curve, level).setting for level in (0.5, 0.95, 0.98, 1)]
        self.assertEqual(chosen, [10, 20, 20, 40])

    def test_usage_is_shared_among_the_statements(self):
        self.assertEqual(Usage(9, 8, 7, 6).since(Usage(1, 2, 3, 4), 2), Usage(4, 3, 2, 1))
