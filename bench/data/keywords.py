"""The data set passages, as BM25 vectors and as sets of words.  A server makes them, with flash.

Under the metric ip, a query is a phrase from a held-out passage.  Under jaccard, it is all of one.
"""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench import copyformat, server
from bench.common import Array, BenchError, K
from bench.data import passages
from bench.data.sparse import SparseRows, SparseSet
from bench.data.store import QUERIES, Store
from bench.session import Session, literal

NAME = "passages"
METRICS = ("ip", "jaccard")
ROWS = 1_000_000
HELD_OUT = 2 * QUERIES  # some phrases are left out
LEAST_LEXEMES = 2  # of a phrase
SIDES = ("base", "phrases", "queries")

WORDS = "to_tsvector('english', {})"
QUERY = f"flash_bm25_query({WORDS}, 'items_counts')"
COUNTS = """
    CREATE MATERIALIZED VIEW items_counts AS
    SELECT flash_bm25_terms(v) AS term, count(*) AS documents FROM items GROUP BY term;
    CREATE UNIQUE INDEX ON items_counts (term)"""


@dataclass(frozen=True)
class Texts:
    rows: list[str]
    phrases: list[str]


def load(
    store: Store, metric: str, *, rows: int | None = None, queries: int = QUERIES
) -> SparseSet:
    """The weights depend on the number of rows, so each number has files of its own."""
    arrays = _arrays(store, rows)
    base, phrases, whole = (SparseRows(*arrays[i : i + 3]) for i in (0, 3, 6))
    asked = (phrases if metric == "ip" else whole).rows(0, queries)
    return SparseSet(
        NAME, metric, base, asked, store, keys=arrays[9], dimensions=int(arrays[10][0])
    )


def texts(store: Store, rows: int | None, queries: int) -> Texts:
    """The text of each row and of each query that load() gives for the metric ip."""
    kept_rows, kept_phrases = _arrays(store, rows)[11:]
    all_passages = passages.load(store)
    phrases = passages.phrases(all_passages[:HELD_OUT])
    return Texts(
        [all_passages[HELD_OUT + i] for i in kept_rows],
        [phrases[i] for i in kept_phrases[:queries]],
    )


def _arrays(store: Store, rows: int | None) -> list[Array]:
    count = rows or ROWS
    parts = [f"{side}.{part}" for side in SIDES for part in ("indptr", "indices", "weights")]
    parts += ["keys", "dimensions", "base.passages", "phrases.passages"]
    return store.arrays(f"{NAME}-{count}", parts, lambda: _make(store, count))


def _make(store: Store, count: int) -> list[Array]:
    all_passages = passages.load(store)
    if len(all_passages) < HELD_OUT + K:
        raise BenchError(f"{len(all_passages):,} passages are too few to hold out {HELD_OUT:,}")
    held = all_passages[:HELD_OUT]
    settings = {"fsync": "off", "shared_buffers": "512MB", "work_mem": "256MB", "jit": "off"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        server.running(store.pg_config, settings, Path(scratch, "log")) as running,
    ):
        session, file = running.connect(), running.directory / "rows.copy"
        session.execute("CREATE EXTENSION flash")
        # A few passages have only stop words, so the table gets some to spare.
        _parse(session, file, "rows", all_passages[HELD_OUT:][: count + count // 100], 1, count)
        _parse(session, file, "phrases", passages.phrases(held), LEAST_LEXEMES, QUERIES)
        _parse(session, file, "held", held, 1, QUERIES)
        average = session.value("(SELECT avg(flash_bm25_length(words)) FROM rows)")
        session.execute(f"""
            CREATE UNLOGGED TABLE items AS SELECT id, flash_bm25(words, {average}) AS v FROM rows;
            {COUNTS}""")

        sides = []
        for vectors in (
            "v FROM items",
            "flash_bm25_query(words, 'items_counts') FROM phrases",
            f"flash_bm25(words, {average}) FROM held",
        ):
            file.unlink()  # the server may not write to a file of ours
            session.execute(f"COPY (SELECT {vectors} ORDER BY id) TO {literal(file)} BINARY")
            side, dimensions = copyformat.read_sparse(file.read_bytes())
            sides.append(side)
        kept = [
            np.array(session.value(f"ARRAY(SELECT id FROM {table} ORDER BY id)"))
            for table in ("rows", "phrases")
        ]

    keys = np.unique(np.concatenate([side.indices for side in sides]))
    numbered = [replace(s, indices=keys.searchsorted(s.indices).astype(np.int32)) for s in sides]
    return [*(a for side in numbered for a in side.arrays()), keys, np.array([dimensions]), *kept]


def _parse(
    session: Session, file: Path, table: str, some: Sequence[str], lexemes: int, count: int
) -> None:
    """Make a table of (id, words), for the first `count` texts that have so many lexemes."""
    copyformat.write(file, copyformat.text_tuples(some))
    session.execute(f"""
        CREATE UNLOGGED TABLE texts (id integer PRIMARY KEY, body text);
        COPY texts FROM {literal(file)} BINARY;
        CREATE UNLOGGED TABLE {table} AS
        SELECT * FROM (SELECT id, {WORDS.format("body")} AS words FROM texts ORDER BY id OFFSET 0) t
        WHERE length(words) >= {lexemes} LIMIT {count};
        DROP TABLE texts""")
