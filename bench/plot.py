"""The recall-against-speed plot, with a panel for each data set of each report."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from bench.common import BenchError

RECALL_TICKS = (0.8, 0.9, 0.95, 0.99, 0.999)
RECALL_LIMITS = (0.78, 0.9992)  # a logit axis has no place for 1
COLUMNS = 2

# Okabe and Ito's colours.  Dashes mark the curves that are measured outside PostgreSQL.
STYLES = {
    "flash, GPU": ("#d55e00", "o-"),
    "flash, OPENCL": ("#d55e00", "o:"),
    "flash, CPU": ("#e69f00", "o-"),
    "flash, one thread": ("#f0e442", "o-"),
    "baseline, CPU": ("#777777", "o-"),
    "pgvector, HNSW": ("#0072b2", "s-"),
    "pgvector, IVFFlat": ("#56b4e9", "^-"),
    "FAISS, HNSW": ("#009e73", "s--"),
    "FAISS, IVF fast scan": ("#777777", "^--"),
    "Seismic": ("#009e73", "D--"),
    "SINDI": ("#cc79a7", "v--"),
    "fast-plaid": ("#009e73", "D--"),
    "bm25s": ("#777777", "x--"),
}


def draw(reports: Sequence[Path], path: Path) -> bool:
    """Draw the curves in these JSON files, and tell whether there were any."""
    shown = [
        (report["facts"], section)
        for report in (json.loads(file.read_text()) for file in reports)
        for section in report["sections"]
        if section["curves"]
    ]
    if not shown:
        path.unlink(missing_ok=True)
        return False
    columns, rows = min(len(shown), COLUMNS), math.ceil(len(shown) / COLUMNS)
    figure = Figure(figsize=(max(6.5, 5 * columns), 3.6 * rows + 0.6), layout="constrained")
    lines: dict[str, Line2D] = {}
    for number, (facts, section) in enumerate(shown, 1):
        panel = figure.add_subplot(rows, columns, number)
        _panel(panel, facts, section)
        lines |= {str(line.get_label()): line for line in panel.get_lines()}
    names = [name for name in STYLES if name in lines]
    handles = [lines[name] for name in names]
    labels = [f"{name}, no SQL" if STYLES[name][1].endswith("--") else name for name in names]
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=130)
    return True


def _panel(panel: Axes, facts: dict[str, str], section: dict[str, Any]) -> None:
    rates = []
    for name, curve in section["curves"].items():
        recalls = [min(point["recall"], max(RECALL_TICKS)) for point in curve]
        speeds = [1e6 / point["micros"] for point in curve]
        if name not in STYLES:
            raise BenchError(f'"{name}" is not a curve that this benchmark measures')
        colour, marks = STYLES[name]
        width = 2.2 if name.startswith("flash") else 1.4
        panel.plot(recalls, speeds, marks, color=colour, label=name, linewidth=width, markersize=4)
        rates += [s for r, s in zip(recalls, speeds, strict=True) if r > RECALL_LIMITS[0]] or speeds

    machine = [facts["CPU"].partition(", avx")[0]]
    if "flash, GPU" in section["curves"]:
        machine += [name[:-6] for name in facts["OpenCL"].split(", ") if name.endswith(" (gpu)")]
    panel.set_title(section["name"], loc="left", fontweight="bold", pad=17)
    panel.text(0, 1.02, ", ".join(machine), transform=panel.transAxes, size="small", color="0.35")
    panel.set(xscale="logit", yscale="log", ylim=(min(rates) / 1.5, max(rates) * 1.5))
    panel.set(xlabel="recall@10", ylabel="queries a second, one client")
    panel.set_xticks(RECALL_TICKS, [*map(str, RECALL_TICKS)])
    panel.set_xticks([], minor=True)
    panel.set_xlim(RECALL_LIMITS)
    panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panel.yaxis.set_major_formatter("{x:,.0f}")
    panel.yaxis.set_minor_formatter(NullFormatter())
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25)
