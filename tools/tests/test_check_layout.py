"""The check of the layout passes a sound tree, and fails each kind of fault."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parent.parent / "check_layout.py"
TYPE = "typedef struct FlashThing\n{\n\tint n;\n} FlashThing;\n"
SOUND = {
    "pg/am/a.c": '#include "pg/am/a.h"\n#include "core/util/b.h"\n',
    "pg/am/a.h": "typedef struct FlashThing FlashThing;\n",
    "core/util/b.h": '#include "core/util/c.h"\n',
    "core/util/c.h": TYPE,
}


def check(added: dict[str, str]) -> tuple[int, str]:
    """Returns the exit status and the output for the sound tree with further files."""
    with tempfile.TemporaryDirectory() as top:
        for name, text in (SOUND | added).items():
            path = Path(top, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        result = subprocess.run(
            [sys.executable, CHECK, top], check=False, capture_output=True, text=True
        )
    return result.returncode, result.stdout + result.stderr


class LayoutTest(unittest.TestCase):
    def assert_fault(self, added: dict[str, str], message: str) -> None:
        status, output = check(added)
        self.assertEqual(status, 1)
        self.assertIn(message, output)

    def test_sound_tree(self) -> None:
        self.assertEqual(check({}), (0, ""))

    def test_upward_include(self) -> None:
        self.assert_fault({"core/util/d.c": '#include "pg/am/a.h"\n'}, "which is above it")

    def test_circle_through_a_source_file(self) -> None:
        self.assert_fault({"core/util/c.c": '#include "core/util/b.h"\n'}, "form a circle")

    def test_repeated_type(self) -> None:
        self.assert_fault({"pg/am/d.h": TYPE}, "FlashThing is defined in")

    def test_unknown_folder(self) -> None:
        self.assert_fault({"core/other/d.c": ""}, "has no place")
