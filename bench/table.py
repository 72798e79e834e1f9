"""A table of (id, v) with one index, and loops that time its queries and inserts in the server.

The loops take their values from tables with PLAIN storage, and read them as fields of a record
(PL/pgSQL would expand an array variable).  So every type gets a flat, detoasted value.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bench import copyformat
from bench.common import Array, BenchError, K
from bench.server import Server
from bench.session import Session, literal

OPERATORS = {"l2": "<->", "cosine": "<=>", "ip": "<#>", "jaccard": "<%>"}
FORCE_INDEX = {"enable_seqscan": "off"}
NEVER = 2**31 - 1


@dataclass(frozen=True)
class Pass:
    """One run through the queries: the time that each took, and the ids it returned."""

    micros: Array
    ids: list[list[int]]


@dataclass(frozen=True)
class Table:
    server: Server
    session: Session
    name: str
    column_type: str
    metric: str
    limit: int = K
    query_value: str = "v"  # for values too long for PLAIN storage: an expression that detoasts v

    @property
    def index(self) -> str:
        return f"{self.name}_index"

    def create(self, queries: Iterator[bytes], workers: int) -> None:
        """Create the empty table, its queries and its loops."""
        name, columns = self.name, f"(id integer, v {self.column_type})"
        self.session.execute(f"CREATE TABLE {name} {columns} WITH (parallel_workers = {workers})")
        for source in (f"{name}_queries", f"{name}_arrivals"):
            self.session.execute(f"CREATE TABLE {source} {columns}")
            if self.query_value == "v":
                self.session.execute(f"ALTER TABLE {source} ALTER v SET STORAGE PLAIN")
        self._copy(f"{name}_queries", queries)
        self.session.execute(f"""
            CREATE FUNCTION {name}_search(how_many integer)
            RETURNS TABLE (micros float8, ids integer[]) LANGUAGE plpgsql AS $$
            DECLARE
                r record;
                started timestamptz;
            BEGIN
                FOR r IN
                    SELECT {self.query_value} AS v FROM {name}_queries ORDER BY id LIMIT how_many
                LOOP
                    started := clock_timestamp();
                    ids := ARRAY({self._top("r.v")});
                    micros := 1e6 * date_part('epoch', clock_timestamp() - started);
                    RETURN NEXT;
                END LOOP;
            END $$;

            CREATE FUNCTION {name}_insert(query_every integer)
            RETURNS float8 LANGUAGE plpgsql AS $$
            DECLARE
                r record;
                ids integer[];
                inserted integer := 0;
                started timestamptz := clock_timestamp();
            BEGIN
                FOR r IN SELECT id, v FROM {name}_arrivals LOOP
                    INSERT INTO {name} VALUES (r.id, r.v);
                    inserted := inserted + 1;
                    IF inserted % query_every = 0 THEN
                        ids := ARRAY({self._top("r.v")});
                    END IF;
                END LOOP;
                RETURN inserted / date_part('epoch', clock_timestamp() - started);
            END $$""")

    def drop(self) -> None:
        self.session.execute(f"DROP TABLE {self.name}, {self.name}_queries, {self.name}_arrivals")
        self.session.execute(f"DROP FUNCTION {self.name}_search, {self.name}_insert")

    def load(self, tuples: Iterator[bytes]) -> None:
        self._copy(self.name, tuples)
        self.session.execute(f"ANALYZE {self.name} (id)")

    def create_index(self, method: str) -> float:
        """Create the index, given what follows USING, and return the seconds that it took."""
        started = time.perf_counter()
        self.session.execute(f"CREATE INDEX {self.index} ON {self.name} USING {method}")
        if "maintenance_work_mem" in self.session.notices:
            raise BenchError(f"the build lacked memory: {self.session.notices}")
        return time.perf_counter() - started

    def index_bytes(self) -> int:
        return int(self.session.value(f"pg_relation_size('{self.index}')"))

    def search(self, how_many: int | None = None) -> Pass:
        """Run the queries, or the first few, through the index."""
        self._assert_plan()
        rows = self.session.rows(f"SELECT * FROM {self.name}_search({how_many or 'NULL'})")
        return Pass(np.array([row["micros"] for row in rows]), [row["ids"] for row in rows])

    def insert(self, tuples: Iterator[bytes], query_every: int = NEVER) -> float:
        """Insert rows one statement at a time, in one transaction; return the rows a second."""
        self._copy(f"{self.name}_arrivals", tuples)
        if query_every != NEVER:
            self._assert_plan()
        return float(self.session.value(f"{self.name}_insert({query_every})"))

    def _top(self, value: str) -> str:
        distance = f"v {OPERATORS[self.metric]} {value}"
        return f"SELECT id FROM {self.name} ORDER BY {distance} LIMIT {self.limit}"

    def _assert_plan(self) -> None:
        """The server uses generic plans only, so this plan is also that of the loops."""
        plan = self.session.execute(
            f"PREPARE top({self.column_type}) AS {self._top('$1')};"
            "EXPLAIN (COSTS OFF) EXECUTE top(NULL); DEALLOCATE top"
        )
        if f"Index Scan using {self.index} " not in plan or "Sort" in plan:
            raise BenchError(f"the query is not an ordered scan of {self.index}:\n{plan}")

    def _copy(self, table: str, tuples: Iterator[bytes]) -> None:
        """Replace a table's rows.  They are frozen, so that no later reader sets hint bits."""
        path = self.server.directory / "rows.copy"
        copyformat.write(path, tuples)
        self.session.execute(
            f"BEGIN; TRUNCATE {table};"
            f"COPY {table} FROM {literal(path)} (FORMAT binary, FREEZE); COMMIT"
        )
        path.unlink()
