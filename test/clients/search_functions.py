# /// script
# dependencies = [
#     "numpy",
#     "psycopg[binary]==3.3.11",
# ]
# ///
"""Searches inside functions, in the forms that programs behind PostgREST use, get the index."""

import json
import unittest

from clients import (
    RADIUS,
    ClientTest,
    K,
    connect,
    create_database,
    create_items,
    execute,
    follow,
    words_of,
)

# PostgreSQL inlines only the first of these.
LANGUAGES = {
    "stable": "LANGUAGE sql STABLE AS $$ {} $$",
    "volatile": "LANGUAGE sql AS $$ {} $$",
    "plpgsql": "LANGUAGE plpgsql AS $$ BEGIN RETURN QUERY {}; END $$",
}
SIGNATURE = "search(query vector, words text, threshold float8, count int, filter jsonb)"


def setUpModule():
    create_database()
    create_items()
    follow("Search functions")
    execute(
        "CREATE INDEX items_product ON items USING flash (embedding vector_ip_ops)",
        "CREATE INDEX items_words ON items USING gin (to_tsvector('english', body))",
    )


class Functions(ClientTest):
    index = "items_embedding"

    def open(self, role):
        return self.enterContext(connect(user=role))

    def check_body(self, body, threshold=None, filter=None, **options):
        def search(connection, query):
            arguments = [str(query), words_of(query), threshold, K, json.dumps(filter)]
            rows = connection.execute("SELECT * FROM search(%s, %s, %s, %s, %s)", arguments)
            return [row[0] for row in rows]

        connections = self.clients()
        for name, language in LANGUAGES.items():
            with self.subTest(name):
                definition = language.format(body)
                execute(f"CREATE OR REPLACE FUNCTION {SIGNATURE} RETURNS SETOF int {definition}")
                self.check(search, connections, **options)

    def test_example(self):
        def search(connection, query):
            statement = "SELECT id FROM match_items(%s, %s, %s)"
            return [row[0] for row in connection.execute(statement, [str(query), 1 - RADIUS, K])]

        self.check(search, self.clients(), rows=None)

    def test_threshold_on_distance(self):
        body = """SELECT id FROM items WHERE embedding <=> query < 1 - threshold
            ORDER BY embedding <=> query LIMIT least(count, 200)"""
        self.check_body(body, threshold=1 - RADIUS, rows=None)

    def test_threshold_on_inner_product(self):
        for condition in (
            "embedding <#> query < -threshold",
            "(embedding <#> query) * -1 > threshold",
        ):
            with self.subTest(condition):
                body = f"""SELECT id FROM items WHERE length(body) > 20 AND {condition}
                    ORDER BY embedding <#> query LIMIT count"""
                self.check_body(body, threshold=35.0, index="items_product", rows=None)

    def test_containment(self):
        body = "SELECT id FROM items WHERE meta @> filter ORDER BY embedding <=> query LIMIT count"
        for value in ({}, {"lang": "en"}):
            with self.subTest(value):
                self.check_body(body, filter=value)

    def test_hybrid_search_that_orders_by_row_number(self):
        self.check_body("""
            WITH by_meaning AS (
                SELECT id, row_number() OVER (ORDER BY embedding <=> query) AS place
                FROM items ORDER BY place LIMIT least(count, 30) * 2
            ), by_words AS (
                SELECT id, row_number() OVER (ORDER BY id) AS place FROM items
                WHERE to_tsvector('english', body) @@ websearch_to_tsquery('english', words)
            )
            SELECT id FROM (TABLE by_meaning UNION ALL TABLE by_words) AS places
            GROUP BY id ORDER BY sum(1.0 / (50 + place)) DESC, id LIMIT count""")


if __name__ == "__main__":
    unittest.main()
