# /// script
# dependencies = [
#     "asyncpg==0.32.0",
#     "numpy",
#     "pgvector==0.5.1",
#     "psycopg[binary]==3.3.11",
# ]
# ///
"""asyncpg searches flash indexes.  It prepares every statement, and gives no parameter a type."""

import unittest
from itertools import product

import asyncpg
from clients import (
    DATABASE,
    DEFAULT,
    EXACT,
    QUERIES,
    RADIUS,
    ClientTest,
    K,
    create_database,
    create_items,
    execute,
    follow,
    recall,
    wait_for,
)
from pgvector.asyncpg import register_vector


def setUpModule():
    create_database()
    create_items()
    variables = follow("asyncpg", url=f"postgresql:///{DATABASE}", query=QUERIES[0])
    wait_for(variables["connection"].close())
    execute(
        "CREATE TABLE arrays AS SELECT id, embedding::real[] FROM items",
        "ALTER TABLE arrays ADD PRIMARY KEY (id)",
        "CREATE INDEX arrays_embedding ON arrays USING flash (embedding)",
        "ANALYZE arrays",
    )


def fetched(statement, *arguments):
    """The statement's first parameter is the query."""

    async def search(connection, query):
        return [row[0] for row in await connection.fetch(statement, query, *arguments)]

    return search


class Asyncpg(ClientTest):
    index = "items_embedding"

    def open(self, role):
        connection = wait_for(asyncpg.connect(database=DATABASE, user=role))
        self.addCleanup(lambda: wait_for(connection.close()))
        wait_for(register_vector(connection))
        return connection

    def setUp(self):
        self.connections = self.clients()

    def test_distances(self):
        for table in ("items", "arrays"):
            for operator in ("<=>", "<->", "<#>"):
                with self.subTest(table=table, operator=operator):
                    statement = f"SELECT id FROM {table} ORDER BY embedding {operator} $1 LIMIT $2"
                    self.check(fetched(statement, K), self.connections, index=f"{table}_embedding")

    def test_generic_plan_after_five_executions(self):
        search = fetched(f"SELECT id FROM items ORDER BY embedding <=> $1 LIMIT {K}")
        scans = self.check(search, self.connections)
        self.assertEqual(["$1" in scan["Order By"] for scan in scans], [False] * 5 + [True] * 7)

    def test_lists_cast_to_arrays(self):
        for table, cast in (("items", "real[]"), ("items", "float8[]"), ("arrays", "float8[]")):
            with self.subTest(table=table, cast=cast):
                statement = f"SELECT id FROM {table} ORDER BY embedding <=> $1::{cast} LIMIT $2"
                self.check(fetched(statement, K), self.connections, index=f"{table}_embedding")

    def test_filters(self):
        for condition, value in {
            "meta->>'lang' = $3": "en",
            "meta @> $3": '{"lang": "en"}',
            "(meta->>'year')::int = ANY ($3)": [2003, 2004, 2005],
        }.items():
            with self.subTest(condition):
                statement = f"SELECT id FROM items WHERE {condition} ORDER BY embedding <=> $1"
                self.check(fetched(f"{statement} LIMIT $2", K, value), self.connections)

    def test_threshold(self):
        statement = "SELECT id FROM items WHERE embedding <=> $1 < $2 ORDER BY embedding <=> $1"
        self.check(fetched(f"{statement} LIMIT $3", RADIUS, K), self.connections, rows=None)

    def test_order_by_similarity(self):
        statement = "SELECT id, 1 - (embedding <=> $1) AS s FROM items ORDER BY s DESC LIMIT $2"
        self.check(fetched(statement, K), self.connections)

    def test_radius(self):
        for condition in ("embedding <=> $1 < $2", "flash_within(embedding, $1, $2)"):
            with self.subTest(condition):
                search = fetched(f"SELECT id FROM items WHERE {condition} ORDER BY id", RADIUS)
                self.check(search, self.connections, rows=None, exact=True)

    def test_flash_search(self):
        """PostgreSQL takes a bare parameter to be text, and asyncpg then wants a string."""
        calls = {
            "$1, $2": str,
            "$1::real[], $2": list,
            "$1, $2, metric => 'cosine', key_type => NULL::int": str,
        }
        for table, (arguments, convert) in product(("items", "arrays"), calls.items()):
            with self.subTest(table=table, arguments=arguments):
                scan = fetched(f"SELECT id FROM {table} ORDER BY embedding <=> $1 LIMIT $2", K)
                call = fetched(f"SELECT id FROM flash_search('{table}_embedding', {arguments})", K)
                exact = [wait_for(scan(self.connections[EXACT], q)) for q in QUERIES]
                found = [wait_for(call(self.connections[DEFAULT], convert(q))) for q in QUERIES]
                self.assertGreaterEqual(recall(found, exact), 0.95)


if __name__ == "__main__":
    unittest.main()
