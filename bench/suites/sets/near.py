"""How the time to find a near-duplicate among `pieces` grows with the table."""

from dataclasses import replace

import numpy as np

from bench import recall, sparse_table
from bench.common import say
from bench.context import Context
from bench.data import edits
from bench.data.sparse import SparseSet
from bench.report import Figure, at_least
from bench.suites.sets.variants import variants, within
from bench.table import Table

NEAR_QUERIES = 300
NEAR_SIMILARITY = 0.8
GROWTH = 10  # from the smaller table of pieces to the larger


def measure(context: Context, pieces: SparseSet) -> None:
    """Time the same queries, each an edited row of the smaller table, in two tables."""
    fewer = len(pieces.base) // GROWTH
    count = min(NEAR_QUERIES, context.options.queries)
    data, originals = edits.near_duplicates(pieces, fewer, count, NEAR_SIMILARITY)
    bounds = np.array([data.distances(i, originals[i : i + 1])[0] for i in range(count)])

    section = sparse_table.add_section(context, data)
    section.about += (
        f" Each is an edited copy of one of the first {fewer:,} rows, with a similarity of"
        f" {1 - bounds.max():.2f} to {1 - bounds.min():.2f}; `LIMIT 1`."
    )
    ways: list[tuple[str, dict[str, str]]] = []
    earlier: dict[str, Figure] = {}
    for rows in (fewer, len(data.base)):
        say(f"{section.name}: {rows:,} rows")
        with sparse_table.loaded(context, replace(data, base=data.base.rows(0, rows)), 1) as table:
            sparse_table.build(context, table)
            ways = ways or variants(context, section, within(2))
            for name, settings in ways:
                with table.session.settings(settings):
                    answers = table.search(context.options.passes)
                    by_tables = _share_by_tables(table)
                found = np.array(
                    [data.distances(i, np.array(ids))[0] for i, ids in enumerate(answers.ids)]
                )
                hits = Figure(float(np.mean(found <= bounds + recall.TIE_TOLERANCE)))
                own = Figure(float(answers.micros.mean()), "µs", f"{rows:,} rows")
                where = f"{name}, {rows:,} rows"
                section.judge(f"share as near as the original, {where}", at_least(0.95), hits, None)
                section.judge(
                    f"share answered from tables alone, {where}", at_least(1), by_tables, None
                )
                if name in earlier:
                    section.judge(f"growth of query time, {name}", within(2), own, earlier[name])
                earlier[name] = own


def _share_by_tables(table: Table) -> Figure:
    scanned = f"SELECT FROM flash_explain('{table.index}', v, 1) WHERE stage IN ('scan', 'lists')"
    share = f"(SELECT avg((NOT EXISTS ({scanned}))::int) FROM {table.name}_queries)"
    return Figure(table.session.value(share))
