"""Bit vectors: flash beside pgvector's HNSW and FAISS's exact scan, and near-duplicate hashes."""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from bench import recall, stand
from bench.common import Array, BenchError, K
from bench.context import DEVICES, Context, Work, on_gpu
from bench.copyformat import dense_tuples
from bench.data import hashes
from bench.peers import faiss
from bench.report import Figure, faster, under
from bench.sparse_table import ONE_THREAD, millis
from bench.stand import Stand
from bench.suites.dense import answers, speed
from bench.table import Table

RADIUS = 4
CHECKED_ROWS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("set", nargs="?", default="sentences", help="whose signs are the bits: %(default)s")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="only these")
    add("--indexes", nargs="+", choices=("flash", "hnsw"), default=("flash", "hnsw"))


def set_up(context: Context) -> list[Work]:
    if context.options.parts == ["duplicates"]:
        return []
    wanted = context.options.indexes if "nearest" in context.options.parts else ["flash"]
    return _stand(context).set_up(wanted)


def run(context: Context) -> None:
    context.together(set_up(context))
    for part in context.options.parts:
        with context.attempt("bit vectors", part):
            PARTS[part](context)


def _stand(context: Context) -> Stand:
    return stand.of(context, stand.data_set(context, context.options.set, "hamming"))


def _nearest(context: Context) -> None:
    trial = _stand(context)
    answers.by_default(context, trial)
    for device in context.devices():
        (speed.cpu if device == "cpu" else speed.gpu)(context, trial)


def _exact(context: Context) -> None:
    trial, passes = _stand(context), context.options.passes
    peer = None
    with context.attempt(trial.section.name, "FAISS"):
        point = faiss.binary_flat(trial.data, passes)
        peer = Figure(point.micros / 1e3, "ms", f"FAISS {faiss.version()}, `IndexBinaryFlat`")
    for device in context.devices():
        table = trial.ready("flash", device)
        own = ONE_THREAD if device == "cpu" else {}
        with table.session.settings({**own, "flash.device": device, "flash.recall": 1}):
            found = table.search(passes)
        if recall.recalls(trial.data, found.ids).min() < 1:
            raise BenchError("an exact search missed a row")
        where = "one thread" if device == "cpu" else DEVICES[device]
        target = faster(2) if device == "cpu" else on_gpu(device, under(0.2, "ms"))
        trial.section.judge(f"exact top {K}, on {where}", target, millis(found), peer)


def check_groups(bits: Array, members: Array, groups: Array) -> None:
    """A sampled row must be in a group if it has a near row, and then in that of all such rows."""
    codes = np.packbits(bits, axis=1).view(np.uint64).ravel()
    group_of = np.full(len(codes), -1)
    group_of[members] = groups
    for row, code in enumerate(codes[:CHECKED_ROWS]):
        near = group_of[np.bitwise_count(codes ^ code) <= RADIUS]
        if np.any(near != group_of[row]) or (len(near) > 1) != (group_of[row] >= 0):
            raise BenchError(f"flash_duplicates put row {row} in the wrong group")


def _duplicates(context: Context) -> None:
    bits = hashes.load(context.store, context.options.rows or hashes.ROWS)
    about = f"Perceptual hashes of 64 bits; `flash_duplicates` within {RADIUS} bits."
    section = context.report.section(f"hashes, {len(bits):,} rows", about)
    with context.cluster("hashes", bits.nbytes, ["flash"]) as (server, session):
        table = Table(server, session, "hashes", "bit(64)", "hamming")
        table.create(iter(()), context.cores - 1)
        table.load(dense_tuples(bits, table.column_type))
        session.execute(f"ALTER TABLE {table.name} ADD PRIMARY KEY (id); VACUUM {table.name}")
        table.create_index(context.flash_method("v"))
        table.prewarm()

        call = f"flash_duplicates('{table.index}', {RADIUS})"
        count = partial(session.seconds, f"SELECT count(*) FROM {call}")
        seconds = min(count() for _ in range(context.options.passes))
        found = session.rows(f"SELECT array_agg(id) ids, array_agg(group_id) groups FROM {call}")[0]
    members, groups = (np.array(found[name] or [], np.int64) for name in ("ids", "groups"))
    check_groups(bits, members, groups)
    label = f"{len(members):,} rows in {len(np.unique(groups)):,} groups"
    section.judge("time of the statement", under(1, "s"), Figure(seconds, "s", label), None)


PARTS: dict[str, Callable[[Context], None]] = {
    "nearest": _nearest,
    "exact": _exact,
    "duplicates": _duplicates,
}
