"""Small sets: the words of `passages`, beside a GIN index with a sort."""

from bench import sparse_table
from bench.common import BenchError, K
from bench.context import DEVICES, Context, on_gpu
from bench.data import keywords
from bench.recall import recalls
from bench.report import NO_TARGET, Figure, faster
from bench.sparse_table import ONE_PROCESS, ONE_THREAD, RECALL, millis
from bench.table import FORCE_INDEX

# The rows that share no element are at the greatest distance, so leaving them out is exact.
BY_GIN = f"SELECT id FROM items WHERE v && {{query}} ORDER BY (v <%> {{query}}) + 0 LIMIT {K}"


def measure(context: Context) -> None:
    options = context.options
    data = keywords.load(context.store, "jaccard", rows=options.rows, queries=options.queries)
    section = sparse_table.add_section(context, data)
    with sparse_table.loaded(context, data) as table:
        session = table.session
        built = Figure(sum(sparse_table.build(context, table)), "s")
        sparse_table.judge_size(section, table)
        own = {}
        for device in context.devices():
            with session.settings({**ONE_THREAD, "flash.device": device}):
                table.prewarm()
                own[device] = table.search(options.passes)
            sparse_table.judge_recall(section, f"on {DEVICES[device]}", data, own[device])
            section.judge(f"query time on {DEVICES[device]}", NO_TARGET, millis(own[device]), None)

        gin = session.seconds("CREATE INDEX items_gin ON items USING gin (v)")
        section.judge("time to build", faster(None), built, Figure(gin, "s", "GIN"))
        with session.settings({**ONE_PROCESS, **FORCE_INDEX}):
            peer = table.loop(BY_GIN).time("items_gin", 1, options.peer_seconds)
        if recalls(data, peer.ids).mean() < RECALL:
            raise BenchError("GIN with a sort did not give the nearest rows")
        for device, answers in own.items():
            figures = millis(answers, count=len(peer.ids)), millis(peer, "GIN and sort")
            target = on_gpu(device, faster(20))
            section.judge(f"query time on {DEVICES[device]}, beside GIN", target, *figures)
