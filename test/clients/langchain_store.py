# /// script
# dependencies = [
#     "asyncpg==0.32.0",
#     "langchain-core==1.9.8",
#     "langchain-postgres==0.0.19",
#     "numpy",
#     "pgvector==0.3.6",
#     "psycopg[binary]==3.3.11",
#     "SQLAlchemy==2.0.59",
# ]
# ///
"""LangChain's vector stores search flash indexes, on asyncpg and on psycopg."""

import os
import unittest

from clients import (
    DIMENSIONS,
    METADATA,
    QUERIES,
    RADIUS,
    ROWS,
    TEXTS,
    ClientTest,
    K,
    create_database,
    create_items,
    execute,
    follow,
    url,
    wait_for,
    words_of,
)
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_postgres import PGEngine, PGVector, PGVectorStore
from langchain_postgres.v2.hybrid_search_config import HybridSearchConfig, reciprocal_rank_fusion
from langchain_postgres.v2.indexes import DistanceStrategy, HNSWQueryOptions, IVFFlatIndex

# LangChain would otherwise send traces wherever the caller's environment says.
for name in list(os.environ):
    if name.startswith(("LANGCHAIN_", "LANGSMITH_")):
        del os.environ[name]

ADDED = 100
FILTERS = [
    {"lang": "en"},
    {"lang": {"$ne": "en"}},
    {"lang": {"$in": ["de", "fr"]}},
    {"lang": {"$like": "e%"}},
    {"year": {"$gte": 2015}},
    {"year": {"$between": [2005, 2010]}},
    {"$and": [{"lang": "en"}, {"price": {"$lt": 20.0}}]},
    {"$or": [{"lang": "fr"}, {"year": 2003}]},
]


class KnownEmbeddings(Embeddings):
    vectors = dict(zip(TEXTS, ROWS, strict=True)) | {words_of(query): query for query in QUERIES}

    def embed_query(self, text):
        return self.vectors[text]

    def embed_documents(self, texts):
        return [self.vectors[text] for text in texts]


def setUpModule():
    """LangChain commits each row by itself, so it adds only the first few."""
    create_database()
    variables = follow(
        "LangChain",
        url=url("psycopg"),
        dimensions=DIMENSIONS,
        embeddings=KnownEmbeddings(),
        documents=[Document(TEXTS[n], metadata=METADATA[n]) for n in range(ADDED)],
        query=QUERIES[0],
    )
    follow("LangChain's metadata columns", **variables)
    follow("LangChain's older store", **variables)

    create_items()
    rest = f"FROM items WHERE id >= {ADDED}"
    execute(
        f"INSERT INTO docs SELECT gen_random_uuid(), body, embedding, meta {rest}",
        "INSERT INTO articles SELECT gen_random_uuid(), body, embedding, "
        f"meta->>'lang', (meta->>'year')::int, meta {rest}",
        "INSERT INTO langchain_pg_embedding "
        f"SELECT id, (SELECT uuid FROM langchain_pg_collection), embedding, body, meta {rest}",
        "ANALYZE",
    )


def numbers(documents):
    return [document.metadata["number"] for document in documents]


def nearest(**options):
    return lambda store, query: numbers(store.similarity_search_by_vector(query, K, **options))


def retrieved(search_type, **options):
    def search(store, query):
        retriever = store.as_retriever(search_type=search_type, search_kwargs={"k": K, **options})
        return numbers(retriever.invoke(words_of(query)))

    return search


class Store(ClientTest):
    index = "docs_embedding"

    def open(self, role, driver="asyncpg", table="docs", **options):
        engine = PGEngine.from_connection_string(url(driver, role))
        self.addCleanup(lambda: wait_for(engine.close()))
        return PGVectorStore.create_sync(engine, KnownEmbeddings(), table, **options)

    def test_drivers(self):
        for driver in ("asyncpg", "psycopg"):
            with self.subTest(driver):
                self.check(nearest(), self.clients(driver=driver))

    def test_other_distances(self):
        for strategy in (DistanceStrategy.EUCLIDEAN, DistanceStrategy.INNER_PRODUCT):
            with self.subTest(strategy.name):
                name = strategy.name.lower()
                index = IVFFlatIndex(name, index_type="flash", distance_strategy=strategy)
                self.open("postgres").apply_vector_index(index, concurrently=True)
                self.check(nearest(), self.clients(distance_strategy=strategy), index=name)

    def test_settings_of_hnsw_change_nothing(self):
        self.check(nearest(), self.clients(index_query_options=HNSWQueryOptions(ef_search=1)))

    def test_filters(self):
        stores = self.clients()
        for condition in FILTERS:
            with self.subTest(condition):
                self.check(nearest(filter=condition), stores)

    def test_metadata_columns(self):
        search = nearest(filter={"lang": {"$in": ["de", "fr"]}, "year": {"$gte": 2015}})
        for driver in ("asyncpg", "psycopg"):
            with self.subTest(driver):
                stores = self.clients(
                    driver=driver, table="articles", metadata_columns=["lang", "year"]
                )
                for scan in self.check(search, stores, index="articles_embedding"):
                    self.assertIn("lang = ANY", scan["Index Cond"])
                    self.assertIn("year >=", scan["Index Cond"])

    def test_score_threshold(self):
        search = retrieved("similarity_score_threshold", score_threshold=1 - RADIUS)
        self.check(search, self.clients(), rows=None)

    def test_mmr(self):
        self.check(retrieved("mmr", fetch_k=30), self.clients())

    def test_hybrid(self):
        def search(store, query):
            config = HybridSearchConfig(
                fusion_function=reciprocal_rank_fusion, primary_top_k=K, secondary_top_k=K
            )
            return numbers(store.similarity_search(words_of(query), K, hybrid_search_config=config))

        self.check(search, self.clients())


class OlderStore(ClientTest):
    index = "langchain_embedding"

    def open(self, role):
        return PGVector(KnownEmbeddings(), connection=url("psycopg", role), collection_name="docs")

    def test_search(self):
        for scan in self.check(nearest(), self.clients()):
            self.assertIn("collection_id", scan["Index Cond"])

    def test_filter(self):
        self.check(nearest(filter={"lang": "en"}), self.clients())


if __name__ == "__main__":
    unittest.main()
