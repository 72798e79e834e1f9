"""Finding the file of `source` that a quotation is from, by containment and by Jaccard distance."""

from dataclasses import replace

import numpy as np

from bench import sparse_table
from bench.common import K
from bench.context import DEVICES, Context
from bench.data import edits, texts
from bench.recall import TIE_TOLERANCE
from bench.report import NO_TARGET, Figure, at_least, faster
from bench.search import Pass
from bench.sparse_table import ONE_PROCESS, ONE_THREAD, RECALL, millis
from bench.table import FORCE_INDEX, OPERATORS

QUOTATION_BYTES = 300
LEAST_DOCUMENT_BYTES = 10_000
CHANGED_BYTES = 10  # of each quotation, so that no row need contain all of it


def measure(context: Context) -> None:
    options = context.options
    source = texts.load(context.store, "source", "containment", rows=options.rows)
    quoted, origins = edits.quotations(
        texts.documents(source),
        options.queries,
        QUOTATION_BYTES,
        LEAST_DOCUMENT_BYTES,
        CHANGED_BYTES,
    )
    data = replace(source, name="quotations", queries=texts.trigrams(quoted))
    section = sparse_table.add_section(context, data)
    section.about += (
        f" Each is {QUOTATION_BYTES} bytes from a file of `source` that has at least"
        f" {LEAST_DOCUMENT_BYTES:,}, with {CHANGED_BYTES} of them changed."
    )

    def found(answers: Pass) -> Figure:
        """The share of answers that have a row with as much of the quotation as its origin has."""
        hits = [
            data.distances(i, np.array(ids)).min()
            <= data.distances(i, origins[i : i + 1])[0] + TIE_TOLERANCE
            for i, ids in enumerate(answers.ids)
        ]
        return Figure(float(np.mean(hits)))

    with sparse_table.loaded(context, data) as table:
        session = table.session
        sparse_table.build(context, table)
        with session.settings({**ONE_PROCESS, "enable_indexscan": "off"}):
            scan = table.loop(table.nearest("{query}")).time("Seq Scan", 1, options.pass_seconds)
        for device in context.devices():
            where = f"on {DEVICES[device]}"
            with session.settings({**ONE_THREAD, "flash.device": device}):
                table.prewarm()
                answers = table.search(options.passes, options.peer_seconds)
            sparse_table.judge_recall(section, where, data, answers)
            section.judge(
                f"share whose origin is found, {where}", at_least(RECALL), found(answers), None
            )
            peer = millis(scan, "sequential scan")
            section.judge(f"query time {where}", faster(None), millis(answers), peer)

        with session.settings(FORCE_INDEX):
            jaccard = replace(table, metric="jaccard").search(1, options.peer_seconds)
        measure = f"share whose origin is among the {K} nearest by `{OPERATORS['jaccard']}`"
        section.judge(measure, NO_TARGET, found(jaccard), None)
