"""Checks that includes point down the folders and form no circle, and that type names differ."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

# From the top down.  A file may include from its own row, and from the rows after it.
LAYERS = (
    "pg",
    "pg/diagnostics",
    "pg/functions",
    "pg/pagerank pg/sketch pg/text",
    "pg/call",
    "pg/topk",
    "pg/planner",
    "pg/filter",
    "pg/am",
    "pg/join pg/scan",
    "pg/rowset",
    "pg/workers",
    "pg/compaction",
    "pg/segments",
    "pg/gpu",
    "pg/storage",
    "pg/types",
    "pg/common",
    "device/server device/handlers",
    "device/runtime",
    "device/client",
    "device/protocol",
    "core/pagerank core/sketch",
    "core/join core/search",
    "core/build",
    "core/inverted core/ivf core/lsh core/plaid core/structure core/voronoi",
    "core/segment",
    "core/quantize core/values",
    "core/util",
)
DEPTHS = {folder: depth for depth, row in enumerate(LAYERS) for folder in row.split()}

INCLUDE = re.compile(r'^#include "((?:pg|device|core)/[^"]+)"', re.MULTILINE)
TYPE = re.compile(
    r"^(?:\}|typedef (?!struct \w+ \w+;)[^;{(]*) \(?\*?(Flash\w+)\)?[;(]", re.MULTILINE
)


def read_sources(top: Path) -> dict[Path, str]:
    return {path.relative_to(top): path.read_text() for path in sorted(top.rglob("*.[ch]"))}


def upward_includes(sources: dict[Path, str]) -> Iterator[str]:
    for path, text in sources.items():
        if str(path.parent) not in DEPTHS:
            yield f"{path} is in a folder that has no place in {Path(__file__).name}"
            continue
        for header in map(Path, INCLUDE.findall(text)):
            if DEPTHS.get(str(header.parent), -1) < DEPTHS[str(path.parent)]:
                yield f"{path} includes {header}, which is above it"


def include_circles(sources: dict[Path, str]) -> Iterator[str]:
    """A source file and its header count as one module."""
    graph: dict[str, set[str]] = defaultdict(set)
    for path, text in sources.items():
        module = str(path.with_suffix(""))
        graph[module] |= {header.removesuffix(".h") for header in INCLUDE.findall(text)} - {module}

    while True:
        try:
            graphlib.TopologicalSorter(graph).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "includes form a circle: " + " -> ".join(circle)
            graph[circle[0]].remove(circle[1])


def repeated_types(sources: dict[Path, str]) -> Iterator[str]:
    """Types without the prefix Flash are private to one file."""
    places = defaultdict(list)
    for path, text in sources.items():
        for name in TYPE.findall(text):
            places[name].append(str(path))
    for name, paths in places.items():
        if len(paths) > 1:
            yield f"{name} is defined in " + " and ".join(paths)


def main() -> int:
    """Checks the directory that the command line names, or else src/."""
    sources = read_sources(Path(sys.argv[1]) if len(sys.argv) > 1 else SOURCE)
    faults = [*upward_includes(sources), *include_circles(sources), *repeated_types(sources)]
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
