# /// script
# dependencies = [
#     "haystack-ai==3.4.1",
#     "numpy",
#     "pgvector==0.5.1",
#     "pgvector-haystack==8.1.2",
#     "psycopg[binary]==3.3.11",
# ]
# ///
"""Haystack's document store searches a flash index."""

import os
import unittest

# Haystack reads this when it is imported.
os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "false"

from clients import (
    DATABASE,
    DIMENSIONS,
    METADATA,
    ROWS,
    TEXTS,
    ClientTest,
    K,
    create_database,
    execute,
    follow,
    wait_for,
    words_of,
)
from haystack import Document
from haystack.components.joiners import DocumentJoiner
from haystack.utils import Secret
from haystack_integrations.components.retrievers.pgvector import (
    PgvectorEmbeddingRetriever,
    PgvectorKeywordRetriever,
)
from haystack_integrations.document_stores.pgvector import PgvectorDocumentStore

DOCUMENTS = [
    Document(content=text, meta=metadata, embedding=row)
    for text, metadata, row in zip(TEXTS, METADATA, ROWS, strict=True)
]


def where(field, operator, value):
    return {"field": f"meta.{field}", "operator": operator, "value": value}


FILTERS = [
    where("lang", "==", "en"),
    where("lang", "!=", "en"),
    where("lang", "in", ["de", "fr"]),
    where("lang", "not in", ["de", "fr"]),
    where("year", ">=", 2015),
    where("tags", "array_contains", ["a3"]),
    {"operator": "AND", "conditions": [where("lang", "==", "en"), where("price", "<", 20.0)]},
    {"operator": "OR", "conditions": [where("lang", "==", "fr"), where("year", "==", 2003)]},
]


def setUpModule():
    create_database()
    follow("Haystack", url=f"dbname={DATABASE}", dimensions=DIMENSIONS, documents=DOCUMENTS)
    execute("ANALYZE")


def numbers(output):
    return [document.meta["number"] for document in output["documents"]]


def retrieved(**options):
    def search(store, query):
        return numbers(PgvectorEmbeddingRetriever(document_store=store).run(query, **options))

    return search


class Store(ClientTest):
    index = "haystack_hnsw_index"

    def open(self, role, **options):
        store = PgvectorDocumentStore(
            connection_string=Secret.from_token(f"dbname={DATABASE} user={role}"),
            embedding_dimension=DIMENSIONS,
            **options,
        )
        self.addCleanup(store.close)
        self.addCleanup(lambda: wait_for(store.close_async()))
        return store

    def test_distances(self):
        stores = self.clients()
        for function in ("cosine_similarity", "inner_product", "l2_distance"):
            with self.subTest(function):
                self.check(retrieved(vector_function=function), stores)

    def test_asynchronous_search(self):
        async def search(store, query):
            return numbers(await PgvectorEmbeddingRetriever(document_store=store).run_async(query))

        self.check(search, self.clients())

    def test_program_that_asks_for_hnsw(self):
        self.check(retrieved(), self.clients(search_strategy="hnsw", hnsw_ef_search=1))
        self.assertEqual(execute("SELECT 1 FROM pg_indexes WHERE indexdef ~ 'USING hnsw'"), [])

    def test_filters(self):
        stores = self.clients()
        for condition in FILTERS:
            with self.subTest(condition):
                self.check(retrieved(filters=condition), stores)

    def test_hybrid(self):
        def search(store, query):
            outputs = [
                PgvectorEmbeddingRetriever(document_store=store).run(query),
                PgvectorKeywordRetriever(document_store=store).run(words_of(query)),
            ]
            joiner = DocumentJoiner("reciprocal_rank_fusion", top_k=K)
            return numbers(joiner.run([output["documents"] for output in outputs]))

        self.check(search, self.clients())

    def test_half_precision(self):
        options = {"table_name": "halves", "vector_type": "halfvec", "keyword_index_name": "words"}
        self.assertEqual(self.open("postgres", **options).count_documents(), 0)
        execute(
            "INSERT INTO halves TABLE haystack_documents",
            "CREATE INDEX halves_embedding ON halves USING flash (embedding)",
            "ANALYZE halves",
        )
        self.check(retrieved(), self.clients(**options), index="halves_embedding")


if __name__ == "__main__":
    unittest.main()
