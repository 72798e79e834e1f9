# /// script
# dependencies = [
#     "bm25s==0.3.17",
#     "numpy",
#     "psycopg[binary]==3.3.11",
# ]
# ///
"""Keyword vectors give the scores of the package bm25s, on the texts of Debian's fortunes."""

import re
import unittest
from pathlib import Path

import bm25s
import numpy as np
from clients import K, connect, create_database, execute, scans_of

FORTUNES = Path("/usr/share/games/fortunes")
TOLERANCE = 1e-6

# Only letters are kept, so that PostgreSQL's parser splits the texts as Python does.
TEXTS = [
    " ".join(re.findall("[A-Za-z]+", text))
    for name in ("computers", "science", "literature")
    for text in (FORTUNES / name).read_text(errors="replace").split("\n%\n")
]
QUERIES = [" ".join(text.split()[: 2 + number % 9]) for number, text in enumerate(TEXTS[::60])]
QUERIES += ["computers computer program", "xyzzyx science", "aardvarks"]

FROM = "FROM docs, flash_bm25_query(to_tsvector('english', %s), 'docs_counts') AS query"
BEST = f"""SELECT id, -(terms <#> query) {FROM}
    WHERE terms <#> query < 0 ORDER BY terms <#> query LIMIT {K}"""


def setUpModule():
    create_database()


class Scores(unittest.TestCase):
    def setUp(self):
        self.connection = self.enterContext(connect())
        words = list({word for text in TEXTS + QUERIES for word in text.split()})
        stems = "SELECT word, ts_lexize('english_stem', word) FROM unnest(%s::text[]) AS word"
        self.stems = dict(self.rows(stems, words))

    def rows(self, statement, *parameters):
        return self.connection.execute(statement, parameters).fetchall()

    def tokens(self, text):
        return [stem for word in text.split() for stem in self.stems[word]]

    def load(self, k1, b):
        execute("DROP TABLE IF EXISTS docs CASCADE", "CREATE TABLE docs (id int, body text)")
        with self.connection.cursor().copy("COPY docs FROM STDIN") as copy:
            for row in enumerate(TEXTS):
                copy.write_row(row)
        words = "to_tsvector('english', body)"
        [length] = execute(f"SELECT avg(flash_bm25_length({words})) FROM docs")
        execute(
            f"""ALTER TABLE docs ADD terms flash_sparse
                GENERATED ALWAYS AS (flash_bm25({words}, {length}, {k1}, {b})) STORED""",
            "CREATE INDEX docs_terms ON docs USING flash (terms) WITH (recall = 1)",
            """CREATE MATERIALIZED VIEW docs_counts AS SELECT flash_bm25_terms(terms) AS term,
                count(*) AS documents FROM docs GROUP BY term""",
            "CREATE UNIQUE INDEX ON docs_counts (term)",
            "ANALYZE docs, docs_counts",
        )

    def check(self, k1, b):
        self.load(k1, b)
        self.connection.execute("SET enable_seqscan = off; SET jit = off")
        peer = bm25s.BM25(k1=k1, b=b, method="lucene", dtype="float64")
        peer.index([self.tokens(text) for text in TEXTS], show_progress=False)
        matches = 0

        for query in QUERIES:
            tokens = self.tokens(query)
            expected = peer.get_scores(tokens) if tokens else np.zeros(len(TEXTS))
            matches += np.count_nonzero(expected)
            for score in ("terms <#> query", "terms::text::sparsevec <#> query::text::sparsevec"):
                [[scores]] = self.rows(f"SELECT array_agg(-({score}) ORDER BY id) {FROM}", query)
                np.testing.assert_allclose(scores, expected, rtol=TOLERANCE, err_msg=query)

            [[plans]] = self.rows(f"EXPLAIN (FORMAT JSON) {BEST}", query)
            self.assertEqual(len(scans_of(plans, "docs_terms")), 1)
            best = self.rows(BEST, query)
            highest = np.sort(expected[expected > 0])[::-1][:K]
            np.testing.assert_allclose([score for _, score in best], highest, rtol=TOLERANCE)
            np.testing.assert_allclose([expected[row] for row, _ in best], highest, rtol=TOLERANCE)
        self.assertGreater(matches, 1000)

    def test_default_parameters(self):
        self.check(k1=1.2, b=0.75)

    def test_other_parameters(self):
        self.check(k1=0.9, b=0.4)


if __name__ == "__main__":
    unittest.main()
