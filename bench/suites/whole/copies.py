"""How the time of whole-table functions grows in tables that are full of copies or near-copies."""

from dataclasses import dataclass

from bench.common import BenchError, K
from bench.context import DEVICES
from bench.report import Figure, growth
from bench.statements import Statements
from bench.suites.whole.parts import RECALL, Parts
from bench.table import Table

GROWTH = 10
MOST_GROWTH = 15
ROW_BYTES = 300


@dataclass(frozen=True)
class Case:
    name: str
    rows: int
    column_type: str
    metric: str
    value: str  # an expression of `id`
    call: str
    results_per_row: int


def _sines(noise: float) -> str:
    number = f"sin(i) + {noise} * (hashint4(id * 64 + i) & 65535) / 65536"
    return f"ARRAY(SELECT {number} FROM generate_series(1, 64) AS i)"


CASES = (
    Case(
        name="groups of nearly equal vectors",
        rows=100_000,
        column_type="real[]",
        metric="cosine",
        value=_sines(0.0005),
        call="flash_duplicates('items_index', 0.01)",
        results_per_row=1,
    ),
    Case(
        name="groups of nearly equal sets",
        rows=100_000,
        column_type="integer[]",
        metric="jaccard",
        value="ARRAY(SELECT generate_series(1, 40)) || (100 + id)",
        call="flash_duplicates('items_index', 0.2)",
        results_per_row=1,
    ),
    Case(
        name="graph of equal vectors",
        rows=200_000,
        column_type="real[]",
        metric="cosine",
        value=_sines(0),
        call=f"flash_knn_graph('items_index', {K})",
        results_per_row=K,
    ),
    Case(
        name="graph of nearly equal vectors",
        rows=100_000,
        column_type="real[]",
        metric="cosine",
        value=_sines(0.0005),
        call=f"flash_knn_graph('items_index', {K})",
        results_per_row=K,
    ),
)


class CopiesParts(Parts):
    def measure_copies(self) -> None:
        self.section.about = f"Generated rows, each time beside a table of 1/{GROWTH} the size."
        for case in CASES:
            rows = self.options.rows or case.rows
            fewer, more = (self._times(case, size) for size in (rows // GROWTH, rows))
            for device, figure in more.items():
                measure = f"{case.name}, on {DEVICES[device]}"
                self.section.judge(measure, growth(MOST_GROWTH), figure, fewer[device])

    def _times(self, case: Case, rows: int) -> dict[str, Figure]:
        """The time of the case's call on each device."""
        figures = {}
        with self.context.cluster("copies", rows * ROW_BYTES, ["flash"]) as (server, session):
            table = Table(server, session, "items", case.column_type, case.metric)
            table.create(iter(()), workers=self.context.cores - 1)
            session.execute(
                f"INSERT INTO items SELECT id, {case.value} FROM generate_series(1, {rows}) AS id;"
                " ALTER TABLE items ADD PRIMARY KEY (id); VACUUM ANALYZE items"
            )
            self.context.start_device(server)
            flash = Statements(self.context, table)
            for device in self.options.devices:
                with self.attempt(f"{case.name}, {rows:,} rows, on {DEVICES[device]}"):
                    flash.build(self.context.present(device))
                    timing = flash.time(case.call, device, RECALL)
                    if timing.rows != rows * case.results_per_row:
                        raise BenchError(f"{case.call} returned {timing.rows:,} rows")
                    figures[device] = Figure(timing.count_seconds, "s", f"{rows:,} rows")
        return figures
