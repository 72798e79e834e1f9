"""The loop that runs a statement for each query in the server, and times it there.

It takes its values from a table with PLAIN storage, and reads them as fields of a record
(PL/pgSQL would expand an array variable).  So every type gets a flat, detoasted value.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

import numpy as np

from bench.common import Array, BenchError
from bench.session import Session, literal

ALL = range(2**31 - 1)
LEAST_QUERIES = 3  # are run however long they take


@dataclass(frozen=True)
class Pass:
    """One run through the queries: the time that each took, and the ids it returned."""

    micros: Array
    ids: list[list[int]]


@dataclass(frozen=True)
class Search:
    session: Session
    statement: str  # names its query {query}
    queries: str  # a table of (id, v), with ids from 0
    column_type: str
    query_value: str = "v"  # for values too long for PLAIN storage: an expression that detoasts v
    numbers: tuple[str, ...] = ()  # further columns of the queries, which it names likewise
    planned: bool = False  # whether it is planned anew for each query, as a client's would be

    def plan(self) -> str:
        """The plan of the loop, or of its first query if each has its own."""
        types = ", ".join([self.column_type, *("float8" for _ in self.numbers)])
        values = ["NULL"] * (1 + len(self.numbers))
        if self.planned:
            columns = ", ".join(f"{name}::text" for name in ("v", *self.numbers))
            first = self.session.value(
                f"(SELECT ARRAY[{columns}] FROM {self.queries} WHERE id = 0)"
            )
            values = [literal(value) for value in first]
        with self.session.settings({"plan_cache_mode": self._plan_mode}):
            return self.session.execute(
                f"PREPARE one({types}) AS {self._filled(f'${i}' for i in count(1))};"
                f"EXPLAIN (COSTS OFF) EXECUTE one({', '.join(values)}); DEALLOCATE one"
            )

    def expect(self, node: str) -> None:
        """Fail unless the plan has this text.  If that names an index, there must be no sort."""
        plan = self.plan()
        if node not in plan or (
            node.endswith("_index") and re.search(r"Sort$", plan, re.MULTILINE)
        ):
            raise BenchError(f'the plan is not by "{node.strip()}":\n{plan}')

    def time(
        self, node: str, passes: int = 1, seconds: float | None = None, which: range = ALL
    ) -> Pass:
        """The fastest of some passes.  Each ends after `seconds`, or at statement_timeout."""
        self.expect(node)
        self.session.execute(f"""
            CREATE OR REPLACE FUNCTION pg_temp.timed(seconds float8)
            RETURNS TABLE (micros float8, ids integer[]) LANGUAGE plpgsql
            SET plan_cache_mode = {self._plan_mode} AS $$
            DECLARE
                r record;
                done integer := 0;
                started timestamptz;
            BEGIN
                FOR r IN
                    SELECT {", ".join([f"{self.query_value} AS v", *self.numbers])}
                    FROM {self.queries}
                    WHERE id >= {which.start} AND id < {which.stop}
                        AND (id - {which.start}) % {which.step} = 0
                    ORDER BY id
                LOOP
                    EXIT WHEN seconds < 0 AND done >= {LEAST_QUERIES};
                    started := clock_timestamp();
                    ids := ARRAY({self._filled(f"r.{name}" for name in ("v", *self.numbers))});
                    micros := 1e6 * date_part('epoch', clock_timestamp() - started);
                    seconds := seconds - micros / 1e6;
                    done := done + 1;
                    RETURN NEXT;
                END LOOP;
            EXCEPTION WHEN query_canceled THEN
                micros := 1e6 * date_part('epoch', clock_timestamp() - started);
                ids := '{{}}';
                RETURN NEXT;
            END $$""")
        runs = [self._pass(seconds) for _ in range(passes)]
        return min(runs, key=lambda run: run.micros.sum() / max(len(run.ids), 1))

    @property
    def _plan_mode(self) -> str:
        return "force_custom_plan" if self.planned else "force_generic_plan"

    def _filled(self, values: Iterable[str]) -> str:
        return self.statement.format_map(dict(zip(("query", *self.numbers), values, strict=False)))

    def _pass(self, seconds: float | None) -> Pass:
        rows = self.session.rows(f"SELECT * FROM pg_temp.timed({seconds or 'NULL'})")
        return Pass(np.array([row["micros"] for row in rows]), [row["ids"] for row in rows])
