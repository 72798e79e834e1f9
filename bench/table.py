"""A table of (id, v) with one index, and a table of its queries."""

import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

from bench import copyformat
from bench.common import BenchError, K
from bench.search import ALL, Pass, Search
from bench.server import Server
from bench.session import Session, literal

OPERATORS = {"l2": "<->", "cosine": "<=>", "ip": "<#>", "jaccard": "<%>", "containment": "@->"}
OPERATORS |= {"l1": "<+>", "hamming": "<~>", "maxsim": "@#"}
FORCE_INDEX = {"enable_seqscan": "off"}
NEVER = 2**31 - 1


@dataclass(frozen=True)
class Table:
    server: Server
    session: Session
    name: str
    column_type: str
    metric: str
    limit: int = K
    query_value: str = "v"  # see Search
    query_set: str = "queries"

    @property
    def index(self) -> str:
        return f"{self.name}_index"

    @property
    def queries(self) -> str:
        return f"{self.name}_{self.query_set}"

    def create(self, queries: Iterator[bytes], workers: int, logged: bool = True) -> None:
        """Create the empty table, and its queries."""
        self.session.execute(
            f"CREATE {'' if logged else 'UNLOGGED'} TABLE {self.name}"
            f" (id integer, v {self.column_type}) WITH (parallel_workers = {workers})"
        )
        self.asking(self.query_set, queries)

    def asking(self, query_set: str, queries: Iterator[bytes]) -> "Table":
        """The same table with other queries."""
        table = replace(self, query_set=query_set)
        self.session.execute(
            f"CREATE TABLE IF NOT EXISTS {table.queries}"
            f" (id integer PRIMARY KEY, v {self.column_type})"
        )
        if self.query_value == "v":
            self.session.execute(f"ALTER TABLE {table.queries} ALTER v SET STORAGE PLAIN")
        self._replace_rows(table.queries, queries)
        return table

    def drop(self) -> None:
        self.session.execute(f"DROP TABLE {self.name}, {self.queries}")

    def load(self, tuples: Iterator[bytes]) -> None:
        self._replace_rows(self.name, tuples)
        self.session.execute(f"ANALYZE {self.name} (id)")

    def load_together(self, shares: Iterable[Iterator[bytes]], connections: int) -> None:
        """Load with several connections, and leave the rows frozen and in shared_buffers."""
        self.copy_together(shares, connections)
        self.session.execute(
            f"SELECT pg_prewarm('{self.name}'); VACUUM (FREEZE, ANALYZE) {self.name} (id)"
        )

    def copy_together(self, shares: Iterable[Iterator[bytes]], connections: int) -> None:
        """Each connection runs a single COPY, because every COPY may leave some pages empty."""
        listed = list(shares)

        def copy(first: int) -> None:
            own = listed[first::connections]
            self.server.copy(self.name, chain([copyformat.HEADER], *own, [copyformat.TRAILER]))

        with ThreadPoolExecutor(connections) as pool:
            list(pool.map(copy, range(min(connections, len(listed)))))

    def create_index(self, method: str) -> float:
        """Create the index, given what follows USING, and return the seconds that it took."""
        started = time.perf_counter()
        self.session.execute(f"CREATE INDEX {self.index} ON {self.name} USING {method}")
        if "maintenance_work_mem" in self.session.notices:
            raise BenchError(f"the build lacked memory: {self.session.notices}")
        return time.perf_counter() - started

    def prewarm(self) -> float:
        """Wait for a flash index's image and its upload, and return the seconds that took."""
        started = time.perf_counter()
        self.session.execute(f"SELECT flash_prewarm('{self.index}')")
        return time.perf_counter() - started

    def index_bytes(self) -> int:
        return int(self.session.value(f"pg_relation_size('{self.index}')"))

    def flash_sizes(self) -> dict[str, int]:
        """The bytes of the table, and of a flash index's pages and image.  It reads no rows."""
        return self.session.rows(
            "SELECT pg_table_size(relid) AS table_bytes, page_bytes, image_bytes"
            f" FROM flash_stat_indexes WHERE indexrelname = '{self.index}'"
        )[0]

    def nearest(self, value: str) -> str:
        distance = f"v {OPERATORS[self.metric]} {value}"
        return f"SELECT id FROM {self.name} ORDER BY {distance} LIMIT {self.limit}"

    def loop(self, statement: str) -> Search:
        return Search(self.session, statement, self.queries, self.column_type, self.query_value)

    def search(self, passes: int = 1, seconds: float | None = None, which: range = ALL) -> Pass:
        """Time the queries through the index."""
        return self.loop(self.nearest("{query}")).time(self.index, passes, seconds, which)

    def answers(self, settings: Mapping[str, object], connections: int) -> list[list[int]]:
        """Each query's ids, untimed, from several connections."""

        def share(first: int) -> list[list[int]]:
            with self.server.connect() as session, session.settings(settings):
                return replace(self, session=session).search(which=ALL[first::connections]).ids

        with ThreadPoolExecutor(connections) as pool:
            shares = list(pool.map(share, range(connections)))
        count = self.session.value(f"(SELECT count(*) FROM {self.queries})")
        if sum(map(len, shares)) < count:
            raise BenchError(f"the queries of {self.name} ran into statement_timeout")
        return [shares[i % connections][i // connections] for i in range(count)]

    def insert(self, tuples: Iterator[bytes], query_every: int = NEVER) -> float:
        """Insert rows one statement at a time, in one transaction; return the rows a second."""
        arrivals = self.asking("arrivals", tuples).queries
        if query_every != NEVER:
            self.loop(self.nearest("{query}")).expect(self.index)
        self.session.execute(f"""
            CREATE OR REPLACE FUNCTION pg_temp.insert_rate() RETURNS float8 LANGUAGE plpgsql AS $$
            DECLARE
                r record;
                ids integer[];
                inserted integer := 0;
                started timestamptz := clock_timestamp();
            BEGIN
                FOR r IN SELECT id, v FROM {arrivals} LOOP
                    INSERT INTO {self.name} VALUES (r.id, r.v);
                    inserted := inserted + 1;
                    IF inserted % {query_every} = 0 THEN
                        ids := ARRAY({self.nearest("r.v")});
                    END IF;
                END LOOP;
                RETURN inserted / date_part('epoch', clock_timestamp() - started);
            END $$""")
        return float(self.session.value("pg_temp.insert_rate()"))

    def _replace_rows(self, table: str, tuples: Iterator[bytes]) -> None:
        """The rows are frozen, so that no later reader sets hint bits."""
        copy = f"BEGIN; TRUNCATE {table}; COPY {table} FROM {{}} (FORMAT binary, FREEZE); COMMIT"
        path = self.server.directory / f"{id(self.session)}.copy"
        copyformat.write(path, tuples)
        self.session.execute(copy.format(literal(path)))
        path.unlink()
