"""Figures judged against their targets, written as Markdown and as JSON."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from bench.common import say
from bench.recall import Point


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str = ""
    label: str = ""

    def __str__(self) -> str:
        number = f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"
        if not self.unit:
            number = f"{self.value:.4f}"
        return f"{number} {self.unit}".strip() + (f" ({self.label})" if self.label else "")


@dataclass(frozen=True)
class Target:
    """A bound on a figure or, if `ratio` is given, on the ratio of the figure and the peer's."""

    text: str
    holds: Callable[[float], bool] | None
    ratio: Callable[[float, float], float] | None = None
    ratio_format: str = "{:.2f}×"

    def missed(self, condition: str) -> "Target":
        """For a figure that was taken without this condition, and so cannot meet the target."""
        return replace(self, text=f"{self.text}, {condition}", holds=lambda _: False)


NO_TARGET = Target("", None)


def at_least(bound: float) -> Target:
    return Target(f"at least {bound:g}", lambda value: value >= bound)


def under(bound: float, unit: str) -> Target:
    return Target(f"under {bound:g} {unit}", lambda value: value < bound)


def faster(times: float | None) -> Target:
    """For times: the peer's over flash's.  None gives the ratio with no target."""
    if times is None:
        return Target("", None, lambda own, peer: peer / own)
    return Target(
        f"at least {times:g}×", lambda ratio: ratio >= times, lambda own, peer: peer / own
    )


def growth(most: float) -> Target:
    """For times: that on more rows over that on fewer."""
    return Target(f"at most {most:g}×", lambda ratio: ratio <= most, lambda own, peer: own / peer)


def rate(times: float | None) -> Target:
    """For rates: flash's over the peer's.  None gives the ratio with no target."""
    if times is None:
        return Target("", None, lambda own, peer: own / peer)
    return Target(
        f"at least {times:g}×", lambda ratio: ratio >= times, lambda own, peer: own / peer
    )


def share(most: float) -> Target:
    """For sizes: flash's over the peer's."""
    return Target(
        f"at most {most:.0%}", lambda ratio: ratio <= most, lambda own, peer: own / peer, "{:.1%}"
    )


@dataclass(frozen=True)
class Row:
    measure: str
    flash: Figure | None
    peer: Figure | None
    ratio: float | None
    ratio_text: str
    target: str
    verdict: str


@dataclass
class Section:
    """Everything measured on one data set."""

    name: str
    about: str
    rows: list[Row] = field(default_factory=list)
    curves: dict[str, list[Point]] = field(default_factory=dict)
    tables: list[list[list[str]]] = field(default_factory=list)  # each begins with its heads
    raw: dict[str, Any] = field(default_factory=dict)
    changed: Callable[[str], None] = lambda _: None  # is told the news

    def add_curve(self, name: str, curve: list[Point]) -> None:
        self.curves[name] = curve
        self.changed(f"{name}: {len(curve)} points")

    def judge(
        self, measure: str, target: Target, flash: Figure | None, peer: Figure | None
    ) -> None:
        """Add a row.  A figure of None is one that this run left out."""
        ratio = target.ratio(flash.value, peer.value) if target.ratio and flash and peer else None
        judged = ratio if target.ratio else flash.value if flash else None
        if target.holds is None:
            verdict = "no target"
        elif judged is None:
            verdict = f"skipped: {'the peer' if flash else 'flash'} was not run"
        else:
            verdict = "met" if target.holds(judged) else "**missed**"
        ratio_text = "" if ratio is None else target.ratio_format.format(ratio)
        self._add(Row(measure, flash, peer, ratio, ratio_text, target.text, verdict))

    def remark(self, measure: str, target: Target, verdict: str) -> None:
        """Add a row that has no figure, with the reason as its verdict."""
        self._add(Row(measure, None, None, None, "", target.text, verdict))

    def _add(self, row: Row) -> None:
        self.rows.append(row)
        cells = (row.flash, row.peer, row.ratio_text, row.verdict)
        self.changed(f"{row.measure}: {' | '.join(str(cell) for cell in cells if cell)}")

    def markdown(self) -> str:
        parts = [f"## {self.name}", self.about]
        for heads, *rows in self.tables:
            parts += _table(heads, rows)
        parts += _table(
            ("Measure", "flash", "Peer", "Ratio", "Target", "Verdict"),
            [
                (r.measure, r.flash or "", r.peer or "", r.ratio_text, r.target, r.verdict)
                for r in self.rows
            ],
        )
        parts += _table(
            ("Index", "Setting", "Recall@10", "Worst tenth", "Mean µs", "p99 µs"),
            [
                (name, p.setting, f"{p.recall:.4f}", f"{p.worst_tenth:.3f}")
                + (f"{p.micros:,.0f}", f"{p.p99_micros:,.0f}")
                for name, curve in self.curves.items()
                for p in curve
            ],
        )
        return "\n\n".join(parts)


@dataclass
class Report:
    suite: str
    facts: dict[str, str]
    directory: Path
    sections: list[Section] = field(default_factory=list)

    def section(self, name: str, about: str = "") -> Section:
        """The section of this name, which is added if need be.  Each new figure is written out."""
        for section in self.sections:
            if section.name == name:
                return section
        self.sections.append(Section(name, about, changed=self._record))
        return self.sections[-1]

    def path(self, suffix: str) -> Path:
        return self.directory / f"{self.suite}{suffix}"

    def markdown(self) -> str:
        facts = "\n".join(f"- {name}: {fact}" for name, fact in self.facts.items())
        sections = [section.markdown() for section in self.sections]
        return "\n\n".join([f"# Benchmark: {self.suite}", facts, *sections]) + "\n"

    def _record(self, news: str) -> None:
        say(f"  {news}")
        self.write()

    def write(self) -> None:
        sections = [
            {name: value for name, value in vars(section).items() if name != "changed"}
            for section in self.sections
        ]
        whole = {"suite": self.suite, "facts": self.facts, "sections": sections}
        self.path(".json").write_text(json.dumps(whole, indent=1, default=asdict) + "\n")
        self.path(".md").write_text(self.markdown(), encoding="utf-8")


def _table(heads: Sequence[str], rows: Sequence[Iterable[object]]) -> list[str]:
    """A Markdown table as a list of paragraphs: one, or none if there are no rows."""
    lines = [f"| {' | '.join(map(str, row))} |" for row in (heads, ["---"] * len(heads), *rows)]
    return ["\n".join(lines)] if rows else []
