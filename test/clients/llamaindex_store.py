# /// script
# dependencies = [
#     "asyncpg==0.32.0",
#     "llama-index-core==0.14.26",
#     "llama-index-vector-stores-postgres==0.9.0",
#     "numpy",
#     "pgvector==0.5.1",
#     "psycopg[binary]==3.3.11",
#     "psycopg2-binary==2.9.13",
#     "SQLAlchemy==2.0.59",
# ]
# ///
"""LlamaIndex's vector store searches a flash index, on psycopg2 and on asyncpg."""

import unittest

from clients import (
    DIMENSIONS,
    METADATA,
    RADIUS,
    ROWS,
    TEXTS,
    ClientTest,
    K,
    create_database,
    execute,
    follow,
    url,
    wait_for,
    words_of,
)
from llama_index.core import MockEmbedding, QueryBundle, VectorStoreIndex
from llama_index.core.postprocessor import SimilarityPostprocessor
from llama_index.core.schema import TextNode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from llama_index.vector_stores.postgres import PGVectorStore

NODES = [
    TextNode(text=text, metadata=metadata, embedding=row)
    for text, metadata, row in zip(TEXTS, METADATA, ROWS, strict=True)
]


def where(*conditions, join="and"):
    filters = [MetadataFilter(key=k, operator=o, value=v) for k, o, v in conditions]
    return MetadataFilters(filters=filters, condition=join)


FILTERS = {
    "equal": where(("lang", "==", "en")),
    "in": where(("lang", "in", ["de", "fr"])),
    "text": where(("lang", "text_match", "e")),
    "number": where(("year", ">=", 2015)),
    "contains": where(("tags", "contains", "a3")),
    "any": where(("tags", "any", ["a3", "b5"])),
    "and": where(("lang", "==", "en"), ("price", "<", 20.0)),
    "or": where(("lang", "==", "fr"), ("year", "==", 2003), join="or"),
}


def setUpModule():
    create_database()
    follow(
        "LlamaIndex",
        url=url("psycopg2"),
        async_url=url("asyncpg"),
        dimensions=DIMENSIONS,
        nodes=NODES,
    )
    execute("ANALYZE")


def retriever_of(store, **options):
    # The query comes with its embedding, so the model is never called.  The default
    # transformation would load a tokenizer, so the model takes its place.
    model = MockEmbedding(DIMENSIONS)
    index = VectorStoreIndex.from_vector_store(store, model, transformations=[model])
    return index.as_retriever(similarity_top_k=K, **options)


def numbers(nodes):
    return [node.metadata["number"] for node in nodes]


def retrieved(cutoff=-1, **options):
    def search(store, query):
        bundle = QueryBundle(words_of(query), embedding=query)
        nodes = retriever_of(store, **options).retrieve(bundle)
        return numbers(SimilarityPostprocessor(similarity_cutoff=cutoff).postprocess_nodes(nodes))

    return search


def retrieved_asynchronously(**options):
    async def search(store, query):
        bundle = QueryBundle(words_of(query), embedding=query)
        return numbers(await retriever_of(store, **options).aretrieve(bundle))

    return search


class Store(ClientTest):
    index = "data_docs_embedding_idx"

    def open(self, role, table="docs", hnsw=False, **options):
        if hnsw:
            options["hnsw_kwargs"] = {"hnsw_m": 16, "hnsw_ef_construction": 64, "hnsw_ef_search": 1}
        store = PGVectorStore.from_params(
            connection_string=url("psycopg2", role),
            async_connection_string=url("asyncpg", role),
            table_name=table,
            embed_dim=DIMENSIONS,
            **options,
        )
        self.addCleanup(lambda: wait_for(store.close()))
        return store

    def test_search(self):
        self.check(retrieved(), self.clients())

    def test_asynchronous_search(self):
        self.check(retrieved_asynchronously(), self.clients())

    def test_program_that_asks_for_hnsw(self):
        self.check(retrieved(), self.clients(hnsw=True))
        self.assertEqual(execute("SELECT 1 FROM pg_indexes WHERE indexdef ~ 'USING hnsw'"), [])

    def test_filters(self):
        stores = self.clients()
        for name, filters in FILTERS.items():
            with self.subTest(name):
                self.check(retrieved(filters=filters), stores)

    def test_filter_with_bitmap_scans_off(self):
        """LlamaIndex turns them off whenever it has hnsw_kwargs."""
        self.check(retrieved_asynchronously(filters=FILTERS["equal"]), self.clients(hnsw=True))

    def test_score_threshold(self):
        self.check(retrieved(cutoff=1 - RADIUS), self.clients(), rows=None)

    def test_mmr(self):
        self.check(retrieved(vector_store_query_mode="mmr"), self.clients())

    def test_hybrid(self):
        search = retrieved(vector_store_query_mode="hybrid", sparse_top_k=K)
        self.check(search, self.clients(hybrid_search=True), rows=None)

    def test_half_precision(self):
        options = {"table": "halves", "use_halfvec": True, "use_jsonb": True}
        self.open("postgres", **options).add([])
        execute(
            "INSERT INTO data_halves SELECT id, text, metadata_, node_id, embedding FROM data_docs",
            "CREATE INDEX halves ON data_halves USING flash (embedding)",
            "ANALYZE data_halves",
        )
        self.check(retrieved(), self.clients(**options), index="halves")


if __name__ == "__main__":
    unittest.main()
