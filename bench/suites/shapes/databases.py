"""Two databases in one server: flash's, and a copy of its files for the peer, without flash."""

import hashlib
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from bench import copyformat
from bench.common import BenchError, Vectors, say
from bench.context import Context
from bench.server import Server
from bench.session import Session, literal
from bench.stand import COPY_BYTES
from bench.suites.shapes.metadata import ATTRIBUTES, OTHER_VALUES, Metadata

T = TypeVar("T")

FLASH, PEER = "postgres", "peer"
FLASH_INDEX, HNSW_INDEX = "items_flash", "items_hnsw"
VOCABULARY = 30_000
WORDS_IN_A_ROW = 4  # with many more, a row of 384 dimensions would be TOASTed

TABLES = """
    CREATE EXTENSION vector;
    CREATE EXTENSION pg_prewarm;
    CREATE TABLE items (
        id integer NOT NULL, doc integer, tenant integer, topic integer,
        tenant_price numeric, topic_price numeric, tenant_period int4range, topic_period int4range,
        meta jsonb, plain_meta json, tags text[], content text, fts tsvector,
        embedding vector({dimensions}));
    CREATE TABLE grants (account text, item integer);
    CREATE TABLE queries (id integer PRIMARY KEY, embedding vector({dimensions}));
    CREATE UNLOGGED TABLE labels (
        id integer, doc integer, tenant integer, topic integer,
        tenant_rank integer, topic_rank integer);

    CREATE FUNCTION match_documents(
        query_embedding vector({dimensions}), match_threshold float, match_count integer)
    RETURNS TABLE (id integer, content text, similarity float) LANGUAGE sql STABLE AS $$
        SELECT items.id, items.content, 1 - (items.embedding <=> query_embedding) AS similarity
        FROM items WHERE 1 - (items.embedding <=> query_embedding) > match_threshold
        ORDER BY items.embedding <=> query_embedding LIMIT match_count $$;

    CREATE FUNCTION match_rows(
        query_embedding vector({dimensions}), match_threshold float, match_count integer)
    RETURNS SETOF items LANGUAGE sql AS $$
        SELECT * FROM items WHERE embedding <=> query_embedding < 1 - match_threshold
        ORDER BY embedding <=> query_embedding LIMIT least(match_count, 200) $$;

    ALTER TABLE items ENABLE ROW LEVEL SECURITY"""

FOR_EACH_ATTRIBUTE = f"""
    INSERT INTO grants SELECT '{{a}}' || {{a}}, id FROM labels WHERE {{a}} < {OTHER_VALUES.start};
    DROP ROLE IF EXISTS {{a}}_reader;
    CREATE ROLE {{a}}_reader IN ROLE pg_read_all_data;
    CREATE POLICY by_{{a}} ON items TO {{a}}_reader
        USING ({{a}} = current_setting('app.account')::integer)"""

INSERT = f"""
    INSERT INTO items
    SELECT id, doc, tenant, topic, round(tenant_rank / 100.0, 2), round(topic_rank / 100.0, 2),
        int4range(tenant_rank, tenant_rank + 1), int4range(topic_rank, topic_rank + 1),
        jsonb_build_object('tenant', tenant::text, 'topic', topic::text, 'source', 'doc' || doc),
        json_build_object('tenant', tenant::text, 'topic', topic::text),
        ARRAY['tenant' || tenant, 'topic' || topic], content, to_tsvector('english', content), v
    FROM staged JOIN labels USING (id), LATERAL (
        SELECT string_agg('w' || hashint4(id * {WORDS_IN_A_ROW} + i)::bit(31)::integer
            % {VOCABULARY}, ' ') || ' tenant' || tenant || ' topic' || topic AS content
        FROM generate_series(1, {WORDS_IN_A_ROW}) i) words"""

INDEXES = (
    "CREATE INDEX ON items USING gin (fts)",
    "CREATE INDEX ON items USING gin (meta jsonb_path_ops)",
    "CREATE INDEX ON items USING gin (tags)",
    "CREATE UNIQUE INDEX ON items (id)",
    "CREATE UNIQUE INDEX ON grants (account, item)",
    "CREATE INDEX ON grants (item)",
    *(f"CREATE INDEX ON items USING gist ({a}_period)" for a in ATTRIBUTES.values()),
    *(f"CREATE INDEX ON items ({a}_price)" for a in ATTRIBUTES.values()),
    *(f"CREATE INDEX ON items ({column})" for column in ("doc", *ATTRIBUTES.values())),
)


class Databases:
    def __init__(self, context: Context, server: Server, metadata: Metadata, hnsw: bool) -> None:
        self.context, self.server, self.metadata = context, server, metadata
        self.hnsw = hnsw
        self.flash = server.connect(FLASH)
        self.peers = [server.connect(PEER) for _ in range(context.cores)]
        self._filter_columns: tuple[str, ...] | None = None  # None while flash has no index
        self._record = server.directory / "shapes.json"

    def set_up(self) -> None:
        """Load and index the rows, unless an earlier run left the same.  flash is always new."""
        self.flash.execute("DROP EXTENSION IF EXISTS flash CASCADE")
        identity = self._identity()
        if not self._record.exists() or self._read()["identity"] != identity:
            self._record.unlink(missing_ok=True)
            self._load()
            self._copy_for_peer()
            self._record.write_text(json.dumps({"identity": identity, "peer": {}}))
        self.context.install(self.flash, "flash_pgvector CASCADE")
        self.context.start_device(self.server)

    def index(self, filter_columns: tuple[str, ...]) -> None:
        """Give flash's database an index with these filter columns, and no other."""
        if filter_columns != self._filter_columns:
            self._filter_columns = None
            columns = ", ".join(["embedding vector_cosine_ops", *filter_columns])
            self.flash.execute(f"DROP INDEX IF EXISTS {FLASH_INDEX}")
            method = self.context.flash_method(columns)
            seconds = self.flash.seconds(f"CREATE INDEX {FLASH_INDEX} ON items USING {method}")
            self.flash.execute("CHECKPOINT")
            say(f"  built flash on ({columns}) in {seconds:.1f} s")
            self._filter_columns = filter_columns
        self.flash.execute(f"SELECT flash_prewarm('{FLASH_INDEX}')")

    def warm(self, with_peer: bool) -> None:
        """Read everything into shared_buffers, and have each backend map the pages."""
        names = "SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace"
        sides = {FLASH: [self.flash]} | ({PEER: self.peers} if with_peer else {})
        relations = [
            (database, row["relname"])
            for database, (session, *_) in sides.items()
            for row in session.rows(f"{names} AND relkind IN ('r', 'i') ORDER BY relpages DESC")
        ]
        self._each(lambda r: self._alone(r[0], f"SELECT pg_prewarm('{r[1]}')"), relations)

        def touch(session: Session) -> None:
            with session.settings({"max_parallel_workers_per_gather": 0, "hnsw.ef_search": 1000}):
                session.execute("SELECT count(embedding) FROM items")
                if self.hnsw and session is not self.flash:
                    session.execute("""
                        SELECT count(*) FROM (TABLE queries LIMIT 20) q,
                        LATERAL (SELECT FROM items ORDER BY embedding <=> q.embedding LIMIT 1) n""")

        self._each(touch, chain(*sides.values()))

    def saved(self, cell: str) -> dict[str, Any] | None:
        """What an earlier run measured of the peer on these very tables."""
        figures: dict[str, Any] | None = self._read()["peer"].get(cell)
        return figures

    def save(self, cell: str, figures: dict[str, Any]) -> None:
        record = self._read()
        record["peer"][cell] = figures
        self._record.write_text(json.dumps(record))

    def _read(self) -> dict[str, Any]:
        return dict(json.loads(self._record.read_text()))

    def _identity(self) -> str:
        data = self.metadata.data
        digest = hashlib.sha256(
            repr((TABLES, FOR_EACH_ATTRIBUTE, INSERT, INDEXES, self.hnsw)).encode()
        )
        digest.update(self.metadata.table().tobytes() + data.queries.tobytes())
        return digest.hexdigest()

    def _load(self) -> None:
        data, path = self.metadata.data, self.server.directory / "labels.txt"
        say(f"  loading {len(data.base):,} rows")
        np.savetxt(path, self.metadata.table(), "%d", "\t")
        path.chmod(0o644)
        self.flash.execute(f"""
            DROP DATABASE IF EXISTS {PEER};
            DROP SCHEMA public CASCADE;
            CREATE SCHEMA public;
            {TABLES.format(dimensions=data.base.shape[1])};
            COPY labels FROM {literal(path)};
            CREATE INDEX ON labels (id);
            ANALYZE labels""")
        path.unlink()
        self._copy(self.flash, "queries", data.queries, 0)

        step = COPY_BYTES // data.base[0].nbytes
        self._each(partial(self._insert, count=step), range(0, len(data.base), step))
        for attribute in ATTRIBUTES.values():
            self.flash.execute(FOR_EACH_ATTRIBUTE.format(a=attribute))
        self.flash.execute("DROP TABLE labels; VACUUM (FREEZE, ANALYZE) items, grants, queries")

        say("  building the indexes of the metadata")
        serial = "SET max_parallel_maintenance_workers = 0"
        self._each(lambda create: self._alone(FLASH, f"{serial}; {create}"), INDEXES)

    def _insert(self, first: int, count: int) -> None:
        with self.server.connect(FLASH) as session:
            session.execute("CREATE TEMPORARY TABLE staged (id integer, v vector)")
            self._copy(session, "staged", self.metadata.data.base[first : first + count], first)
            session.execute(f"{INSERT} WHERE labels.id >= {first} AND labels.id < {first + count}")

    def _copy(self, session: Session, table: str, vectors: Vectors, first_id: int) -> None:
        path = self.server.directory / f"{table}-{first_id}.copy"
        copyformat.write(path, copyformat.dense_tuples(vectors, "vector", first_id))
        session.execute(f"COPY {table} FROM {literal(path)} (FORMAT binary)")
        path.unlink()

    def _copy_for_peer(self) -> None:
        """Both databases get the same pages and the same statistics."""
        self.flash.execute(f"CREATE DATABASE {PEER} TEMPLATE {FLASH} STRATEGY file_copy")
        if self.hnsw:
            say("  building HNSW")
            with self.server.connect(PEER) as session:
                session.execute(f"""
                    SELECT pg_prewarm('items');
                    ALTER TABLE items SET (parallel_workers = {self.context.cores - 1});
                    CREATE INDEX {HNSW_INDEX} ON items USING hnsw (embedding vector_cosine_ops);
                    ALTER TABLE items RESET (parallel_workers)""")
                if "maintenance_work_mem" in session.notices:
                    raise BenchError(f"the build lacked memory: {session.notices}")
        self.flash.execute("CHECKPOINT")

    def _alone(self, database: str, sql: str) -> None:
        with self.server.connect(database) as session:
            session.execute(sql)

    def _each(self, work: Callable[[T], object], items: Iterable[T]) -> None:
        with ThreadPoolExecutor(self.context.cores) as pool:
            list(pool.map(work, items))
