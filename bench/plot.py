"""The recall-against-speed plot, with a panel for each data set."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bench.report import Report

RECALL_TICKS = (0.5, 0.8, 0.9, 0.95, 0.99, 0.999)
RECALL_CEILING = 0.9999  # a logit axis has no place for 1


def draw(report: Report, path: Path) -> None:
    sections = [section for section in report.sections if section.curves]
    if not sections:
        path.unlink(missing_ok=True)
        return
    figure = Figure(figsize=(max(7, 5 * len(sections)), 4.5), layout="constrained")
    figure.suptitle(f"{report.facts['CPU']}\nOpenCL: {report.facts['OpenCL']}", fontsize="small")
    panels = figure.subplots(1, len(sections), squeeze=False)[0]
    for panel, section in zip(panels, sections, strict=True):
        for name, curve in section.curves.items():
            recalls = [min(point.recall, RECALL_CEILING) for point in curve]
            panel.plot(recalls, [1e6 / point.micros for point in curve], "o-", label=name)
        panel.set(title=section.name, xscale="logit", yscale="log")
        panel.set(xlabel="recall@10", ylabel="queries a second, one client")
        limits = panel.get_xlim()
        panel.set_xticks([*RECALL_TICKS, RECALL_CEILING], [*map(str, RECALL_TICKS), "1"])
        panel.set_xticks([], minor=True)
        panel.set_xlim(limits)
        panel.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        panel.yaxis.set_major_formatter("{x:,.0f}")
        panel.yaxis.set_minor_formatter(NullFormatter())
        panel.grid(alpha=0.3)
        panel.legend()
    figure.savefig(path, dpi=120)
