"""The recall that flash delivers: by default, after inserts, and at each value of flash.recall."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from bench import delivery, recall
from bench.common import Unavailable
from bench.context import Context
from bench.data import exact, foreign
from bench.data.vectors import DenseSet
from bench.recall import Point
from bench.report import Figure, at_least
from bench.stand import LABELS, Stand, tuples
from bench.table import FORCE_INDEX, Table


def by_default(context: Context, stand: Stand) -> None:
    """Here the planner has to choose flash unaided."""
    flash, hnsw = (
        _recall(stand, stand.indexed(index), index, settings)
        if index in context.options.indexes
        else None
        for index, settings in (("flash", {}), ("hnsw", FORCE_INDEX))
    )
    stand.section.judge("recall@10, no setting touched", at_least(0.95), flash, hnsw)


def filled(context: Context, stand: Stand) -> None:
    _need_flash(context)
    source, table = stand.table("flash"), stand.new_table("flash", "flash_filled")
    table.create_index(stand.method("flash", 0))
    table.session.execute(f"INSERT INTO {table.name} SELECT * FROM {source.name}")
    table.session.execute(f"ANALYZE {table.name} (id)")
    figure = _recall(stand, table, "flash", {})
    table.drop()
    measure = "recall@10, index created empty and filled by INSERT"
    stand.section.judge(measure, at_least(0.95), figure, None)


def delivered(context: Context, stand: Stand) -> None:
    _need_flash(context)
    for origin, data in questions(context, stand):
        table = replace(stand.indexed("flash"), metric=data.metric)
        table = table.asking("others", tuples(table, data.queries))
        delivery.judge(context, stand.section, table, data, origin)
    if stand.data.name not in foreign.SOURCES:
        raise Unavailable("this data set has no foreign queries")


def questions(context: Context, stand: Stand) -> list[tuple[str, DenseSet]]:
    """Each source of queries under each metric, with the exact answers found."""

    def answer() -> list[tuple[str, DenseSet]]:
        sources = {delivery.HELD_OUT: stand.data}
        if stand.data.name in foreign.SOURCES:
            sources[foreign.origin(context.store, stand.data.name)] = foreign.dense(stand.data)
        variants = [
            (origin, replace(data, metric=metric))
            for origin, data in sources.items()
            for metric in exact.METRICS
        ]
        return [(origin, data) for origin, data in variants if len(data.truth)]

    return context.shared.once((stand, "questions"), answer)


def _need_flash(context: Context) -> None:
    if "flash" not in context.options.indexes:
        raise Unavailable("flash was not run")


def _recall(stand: Stand, table: Table, index: str, settings: Mapping[str, str]) -> Figure:
    with table.session.settings(settings):
        answers = table.search()
    point = Point.of(None, recall.recalls(stand.data, answers.ids), answers.micros)
    stand.section.raw[f"{table.name}.default"] = asdict(point)
    label = f"{LABELS[index]}, worst tenth {point.worst_tenth:.3f}, {point.micros:,.0f} µs"
    return Figure(point.recall, label=label)
