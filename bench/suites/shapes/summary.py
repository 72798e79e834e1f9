"""The tables of ratios, and the figures over all cells that the targets are set for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from bench.report import NO_TARGET, Figure, Section, Target, at_least
from bench.suites.shapes.cells import MAIN_FILTERS, Cell, percent
from bench.suites.shapes.metadata import ATTRIBUTES, SHARES

MEAN_RATIO = 5


@dataclass(frozen=True)
class Outcome:
    """The peer's time over flash's."""

    ratio: float
    ratio_to_unsorted: float  # if the peer may return its rows out of order
    ratio_on_cpu: float | None
    recall: float  # flash's


def summarise(section: Section, cells: Sequence[Cell], outcomes: Mapping[str, Outcome]) -> None:
    """A cell without an outcome failed or was not reached, and no target over it is met."""
    cells = [cell for cell in cells if not cell.matches_nothing]
    filtered = [cell for cell in cells if cell.place]
    others = [cell for cell in cells if not cell.place]
    main = [cell for cell in filtered if cell.kind in MAIN_FILTERS]

    def ratios(group: Sequence[Cell], field: str = "ratio") -> dict[str, float]:
        values = {c.name: getattr(outcomes[c.name], field) for c in group if c.name in outcomes}
        return {name: value for name, value in values.items() if value is not None}

    def text(name: str) -> str:
        return _text(outcomes[name].ratio) if name in outcomes else "no figure"

    def judge(measure: str, target: Target, group: Sequence[Cell], figure: Figure) -> None:
        if target.holds and any(cell.name not in outcomes for cell in group):
            target = target.missed("with a figure for every cell")
        section.judge(measure, target, figure, None)

    def mean(what: str, group: Sequence[Cell], target: Target, field: str = "ratio") -> None:
        if values := ratios(group, field):
            figure = Figure(geometric_mean(values.values()), "×", f"cells: {len(values)}")
            judge(f"geometric mean, {what}", target, group, figure)

    def least(what: str, target: Target, field: str, unit: str = "×") -> None:
        if values := ratios(cells, field):
            name = min(values, key=values.__getitem__)
            judge(f"least {what}", target, cells, Figure(values[name], unit, name))

    places = [(placement, share) for placement in ATTRIBUTES for share in SHARES]
    grid = [["Filter", *(f"{p} {percent(share)}" for p, share in places), "Geometric mean"]]
    for kind in dict.fromkeys(cell.kind for cell in filtered):
        group = [cell for cell in filtered if cell.kind == kind]
        texts = {cell.place: text(cell.name) for cell in group}
        total = _text(geometric_mean(values.values())) if (values := ratios(group)) else ""
        grid.append([kind, *(texts.get(place, "") for place in places), total])
    section.tables = [grid, [["Statement", "Ratio"], *([c.name, text(c.name)] for c in others)]]

    whole = len(main) == len(MAIN_FILTERS) * len(places)
    due = at_least(MEAN_RATIO) if whole else NO_TARGET
    least("ratio", at_least(1), "ratio")
    least("recall of flash", NO_TARGET, "recall", "")
    mean("the four main filters", main, due)
    mean("all filters", filtered, due)
    for placement in ATTRIBUTES:
        group = [cell for cell in main if cell.place and cell.place[0] == placement]
        mean(f"the four main filters, {placement}", group, NO_TARGET)
    mean("statements without a filter", others, NO_TARGET)
    for field, case in (
        ("ratio_to_unsorted", "if the peer may return rows out of order"),
        ("ratio_on_cpu", "with flash on the CPU"),
    ):
        least(f"ratio, {case}", NO_TARGET, field)
        mean(f"the four main filters, {case}", main, NO_TARGET, field)


def _text(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
