"""Nearest neighbours of dense vectors: flash beside pgvector's HNSW and IVFFlat, and FAISS."""

import argparse
from collections.abc import Callable
from functools import partial

from bench import stand
from bench.common import say
from bench.context import Context, Work, positive
from bench.data import exact, vectors
from bench.stand import Stand
from bench.suites.dense import answers, costs, speed

INDEXES = ("flash", "hnsw", "ivfflat")
PARTS: dict[str, Callable[[Context, Stand], None]] = {
    "build": costs.build,
    "recall": answers.by_default,
    "cpu": speed.cpu,
    "gpu": speed.gpu,
    "clients": speed.clients,
    "throughput": speed.throughput,
    "delivered": answers.delivered,
    "ivfflat": speed.ivfflat,
    "faiss": speed.faiss,
    "memory": costs.memory,
    "size": costs.size,
    "restart": costs.restart,
    "fill": answers.filled,
    "inserts": costs.inserts,
    "vacuum": costs.vacuum,
}
WITHOUT_HNSW = {"delivered", "faiss", "fill", "ivfflat", "throughput"}
LAST = {"inserts": 1, "vacuum": 2}  # they spoil the tables


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sets", nargs="*", default=list(vectors.BUILT_IN), help="%(default)s, *.fvecs or *.hdf5")
    add("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="only these, in this order")
    add("--indexes", nargs="+", choices=INDEXES, default=INDEXES, help="build only these")
    add("--metric", choices=exact.METRICS, help="default: l2, or what an HDF5 file names")
    add("--vacuum-seconds", type=positive, default=300, help="stop HNSW's VACUUM after so long")


def set_up(context: Context) -> list[Work]:
    return [partial(_set_up, context, name) for name in context.options.sets]


def run(context: Context) -> None:
    for name in context.options.sets:
        _set_up(context, name)
        trial = _stand(context, name)
        for part in sorted(context.options.parts, key=lambda part: LAST.get(part, 0)):
            say(f"{name}: {part}")
            with context.attempt(trial.section.name, part):
                PARTS[part](context, trial)
        context.release()


def _stand(context: Context, name: str) -> Stand:
    return stand.of(context, stand.data_set(context, name, context.options.metric))


def _set_up(context: Context, name: str) -> None:
    trial, parts = _stand(context, name), set(context.options.parts)
    wanted = ["flash"] if parts <= WITHOUT_HNSW else ["flash", "hnsw"]
    work = trial.set_up([index for index in wanted if index in context.options.indexes])
    if "delivered" in parts:
        work.append(partial(answers.questions, context, trial))
    context.together(work)
