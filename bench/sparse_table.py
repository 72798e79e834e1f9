"""A table of sets or of sparse vectors with flash's index, and what the suites measure on any."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from bench import recall
from bench.common import K, say
from bench.context import Context
from bench.copyformat import element_tuples
from bench.data.sparse import SET_METRICS, SparseSet
from bench.recall import Answered, Point
from bench.report import Figure, Section, Target, at_least
from bench.search import Pass
from bench.server import Server
from bench.session import Session
from bench.sweep import Sweep
from bench.table import FORCE_INDEX, OPERATORS, Table

RECALL = 0.95
ROW_BYTES = 50  # beside the value: a tuple's header, and its share of the indexes
ONE_PROCESS = {"max_parallel_workers_per_gather": 0}
ONE_THREAD = {**ONE_PROCESS, "flash.threads": 1}
TWICE_THE_TABLE = Target("at most 2×", lambda ratio: ratio <= 2, lambda own, peer: own / peer)


def add_section(context: Context, data: SparseSet) -> Section:
    kind = "sets" if data.metric in SET_METRICS else "sparse vectors"
    about = (
        f"{len(data.base):,} rows of `{data.column_type}`, with {data.base.mean_size:,.1f} elements"
        f" on average; {len(data.queries):,} queries with {data.queries.mean_size:,.1f},"
        f" by `{OPERATORS[data.metric]}`."
    )
    return context.report.section(f"{data.name} as {kind}", about)


def data_bytes(data: SparseSet) -> int:
    """Half the values' size: the buffers, at six times this, hold one table and its indexes."""
    element_bytes = 4 if data.metric in SET_METRICS else 8
    return len(data.base.indices) * element_bytes // 2 + len(data.base) * ROW_BYTES


@contextmanager
def loaded(
    context: Context, data: SparseSet, limit: int = K, pg_config: str | None = None
) -> Iterator[Table]:
    """A server with a table of the rows."""
    name = f"{data.name}-{data.metric}-{len(data.base)}" + ("-baseline" if pg_config else "")
    with context.cluster(name, data_bytes(data), ["flash"], pg_config) as (server, session):
        yield load(context, server, session, data, limit)


def load(
    context: Context, server: Server, session: Session, data: SparseSet, limit: int = K
) -> Table:
    """Make the table `items`, whose values are not compressed."""
    table = Table(server, session, "items", data.column_type, data.metric, limit, data.detoasted)
    table.create(element_tuples(data, data.queries), workers=context.cores - 1)
    session.execute(f"ALTER TABLE {table.name} ALTER v SET STORAGE EXTERNAL")
    table.load(element_tuples(data, data.base))
    return table


def build(context: Context, table: Table) -> tuple[float, float]:
    """Create the index and prewarm it; return the seconds of each."""
    return table.create_index(context.flash_method("v")), table.prewarm()


def judge_size(section: Section, table: Table) -> None:
    """For short values.  The peer is the table itself, which has only an id and the value."""
    sizes = {name: size / 1e6 for name, size in table.flash_sizes().items()}
    label = f"{sizes['page_bytes']:.0f} MB of pages, {sizes['image_bytes']:.0f} MB of image"
    own = Figure(sizes["page_bytes"] + sizes["image_bytes"], "MB", label)
    peer = Figure(sizes["table_bytes"], "MB", "the table")
    section.judge("size of the pages and the image", TWICE_THE_TABLE, own, peer)


def judge_recall(section: Section, where: str, data: Answered, answers: Pass) -> None:
    recalls = recall.recalls(data, answers.ids)
    figure = Figure(float(recalls.mean()), label=f"worst tenth {recall.worst_tenth(recalls):.3f}")
    section.judge(f"recall@10, {where}", at_least(RECALL), figure, None)


def millis(answers: Pass, label: str = "", count: int | None = None) -> Figure:
    """The mean time of the first `count` queries: those that a slower peer got through."""
    micros = answers.micros[:count]
    spread = f"median {np.median(micros) / 1e3:.3g}, p99 {np.percentile(micros, 99) / 1e3:.3g}"
    notes = filter(None, [label, f"{len(micros):,} queries", spread])
    return Figure(float(micros.mean()) / 1e3, "ms", "; ".join(notes))


def curve(
    context: Context, table: Table, data: Answered, sweep: Sweep, settings: Mapping[str, object]
) -> list[Point]:
    """Raise a setting until the recall is RECALL.  That of a slow setting is found untimed."""

    def measure(value: float) -> Point:
        chosen = {**FORCE_INDEX, **settings, sweep.setting: value}
        with table.session.settings(chosen):
            timed = table.search(context.options.passes, context.options.pass_seconds)
        whole = len(timed.ids) == len(data.truth)
        ids = timed.ids if whole else table.answers(chosen, context.cores)
        point = Point.of(value, recall.recalls(data, ids), timed.micros)
        say(f"  {sweep.setting} {value}: recall {point.recall:.4f}, {point.micros:,.0f} µs")
        return point

    return sweep.curve(measure, RECALL)
