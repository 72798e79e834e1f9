"""The loop that runs a statement for each query in the server, and times it there.

It takes its values from a table with PLAIN storage, and reads them as fields of a record
(PL/pgSQL would expand an array variable).  So every type gets a flat, detoasted value.
"""

from dataclasses import dataclass

import numpy as np

from bench.common import Array, BenchError
from bench.session import Session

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

    def plan(self) -> str:
        """The server uses generic plans only, so this plan is also that of the loop."""
        return self.session.execute(
            f"PREPARE one({self.column_type}) AS {self.statement.format(query='$1')};"
            "EXPLAIN (COSTS OFF) EXECUTE one(NULL); DEALLOCATE one"
        )

    def expect(self, node: str) -> None:
        """Fail unless the plan has this node.  An index scan must not need a sort."""
        plan = self.plan()
        if node not in plan or (node.startswith("Index Scan") and "Sort" in plan):
            raise BenchError(f'the plan is not by "{node.strip()}":\n{plan}')

    def time(
        self, node: str, passes: int = 1, seconds: float | None = None, which: range = ALL
    ) -> Pass:
        """The fastest of some passes.  Each ends after `seconds`, or at statement_timeout."""
        self.expect(node)
        self.session.execute(f"""
            CREATE OR REPLACE FUNCTION pg_temp.timed(seconds float8)
            RETURNS TABLE (micros float8, ids integer[]) LANGUAGE plpgsql AS $$
            DECLARE
                r record;
                done integer := 0;
                started timestamptz;
            BEGIN
                FOR r IN
                    SELECT {self.query_value} AS v FROM {self.queries}
                    WHERE id >= {which.start} AND id < {which.stop}
                        AND (id - {which.start}) % {which.step} = 0
                    ORDER BY id
                LOOP
                    EXIT WHEN seconds < 0 AND done >= {LEAST_QUERIES};
                    started := clock_timestamp();
                    ids := ARRAY({self.statement.format(query="r.v")});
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

    def _pass(self, seconds: float | None) -> Pass:
        rows = self.session.rows(f"SELECT * FROM pg_temp.timed({seconds or 'NULL'})")
        return Pass(np.array([row["micros"] for row in rows]), [row["ids"] for row in rows])
