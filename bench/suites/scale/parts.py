"""What is measured at each size, and the summary that compares the sizes."""

from dataclasses import replace
from itertools import pairwise

from bench import recall, restarts
from bench.common import K, say
from bench.context import DEVICES, Context, on_gpu
from bench.recall import Point
from bench.report import NO_TARGET, Figure, Report, Section, Target, at_least, faster, growth, under
from bench.server import MB
from bench.suites.dense import speed
from bench.suites.scale.large_stand import LargeStand
from bench.suites.scale.space import GB
from bench.sweep import EQUAL_RECALLS
from bench.table import Table

GROWTH = 10
BUILD = under(90, "s")
QUERY = {"cpu": under(1000, "µs"), "gpu": under(300, "µs"), "opencl": NO_TARGET}
CLIENTS = max(speed.CLIENTS)
EXPLAINED_QUERIES = 100
DEVICE_SHARE = 0.25  # of the image: room for its signatures, but not for its codes

# An image that is not back on the device after so long, and a second for each GB, is missing.
RESUME_SECONDS = 10

# The most by which GROWTH times the rows may raise the measures whose names begin so.
GROWTH_TARGETS = {
    "CREATE INDEX, until": growth(15),
    "query time": growth(4),
    "the first query": Target("", None, lambda own, peer: own / peer),
}


def build(context: Context, stand: LargeStand) -> None:
    start, judge = stand.build("flash"), stand.section.judge
    phases = ", ".join(f"{phase} {seconds:.1f}" for phase, seconds in stand.phases.items())
    judge("CREATE INDEX", BUILD, Figure(start.done, "s", phases), None)
    judge("CREATE INDEX, until the first fast query", NO_TARGET, Figure(start.fast, "s"), None)
    if context.has_gpu:
        judge("the same, until it is on the GPU", NO_TARGET, Figure(start.prewarmed, "s"), None)

    sizes = stand.table("flash").flash_sizes()
    for name, size in (
        ("the table", sizes["table_bytes"]),
        ("the index's pages", sizes["page_bytes"]),
        ("the image", sizes["image_bytes"]),
        ("the build's WAL", stand.wal_bytes),
    ):
        each = f"{size / len(stand.data.base):.1f} bytes a row"
        judge(f"size of {name}", NO_TARGET, Figure(size / GB, "GB", each), None)
    judge("least free disk space", NO_TARGET, Figure(stand.least_free_bytes / GB, "GB"), None)


def cpu(context: Context, stand: LargeStand) -> None:
    _queries(stand, context.present("cpu"))


def gpu(context: Context, stand: LargeStand) -> None:
    _queries(stand, context.accelerator())


def clients(context: Context, stand: LargeStand) -> None:
    for device in context.devices():
        with context.attempt(stand.name, f"queries a second on {DEVICES[device]}"):
            _rate(stand, device, _by_default(stand, device), f"on {DEVICES[device]}")


def restart(context: Context, stand: LargeStand) -> None:
    for event in restarts.EVENTS:
        with context.attempt(stand.name, f"queries after {event}"):
            result = restarts.first_queries(_on_device(context, stand), event)
            restarts.judge(stand.section, event, result)
            found = recall.recalls(stand.data, [[], *result.following.ids])[1:].mean()
            stand.section.judge(f"their recall after {event}", at_least(0.95), Figure(found), None)


def resume(context: Context, stand: LargeStand) -> None:
    context.accelerator()
    for event, preload in (("a crash", False), ("a restart", False), ("a restart", True)):
        measure = f"back on the device after {event}, {'preloaded' if preload else 'from LOAD'}"
        with context.attempt(stand.name, measure):
            table = _on_device(context, stand)
            limit = RESUME_SECONDS + table.flash_sizes()["image_bytes"] / GB
            if seconds := restarts.device_return(table, event, preload, limit):
                stand.section.judge(measure, NO_TARGET, Figure(seconds, "s"), None)
            else:
                stand.section.remark(measure, NO_TARGET, f"**missed**: not after {limit:.0f} s")


def auto(context: Context, stand: LargeStand) -> None:
    """The GPU beside the CPU, and `auto` beside the better one, at the highest recall compared."""
    device = context.accelerator()
    for count in speed.CLIENTS:
        _, peer = speed.flash_load(stand, "cpu", count)
        point, own = speed.flash_load(stand, device, count)
        where = f"on {DEVICES[device]}, {speed.plural(count)}, at recall {max(EQUAL_RECALLS)}"
        times, about = 3 if device == "gpu" else None, "flash on the CPU"
        speed.judge_load(stand.section, where, times, point, own, peer, about, 1)
        p99s = Figure(own.p99_micros, "µs"), Figure(peer.p99_micros, "µs", about)
        stand.section.judge(f"p99 {where}", faster(None), *p99s)
        speed.judge_auto(stand, count, {"cpu": peer, device: own})


def signatures(context: Context, stand: LargeStand) -> None:
    device, table = context.accelerator(), stand.indexed("flash")
    budget = int(DEVICE_SHARE * table.flash_sizes()["image_bytes"])
    stand.server.stop()
    stand.server.start({"flash.device_memory": f"{budget // 1024}kB"})
    _on_device(context, stand)
    uploaded = Figure(table.session.value(restarts.UPLOADED) / MB, "MB", f"of {budget / MB:,.0f}")
    where = f"with signatures alone on {DEVICES[device]}"
    stand.section.judge(f"uploaded, {where}", NO_TARGET, uploaded, None)
    point = stand.point("flash", device, None)
    _default_time(stand, device, point, where, NO_TARGET)
    _rate(stand, device, point, where)


def summarize(report: Report, sections: dict[int, Section]) -> None:
    """Puts the sizes side by side, and judges the growth from each to one of GROWTH times that."""
    found = {rows: {row.measure: row for row in one.rows} for rows, one in sections.items()}
    summary = report.section("Summary", "The sizes side by side.")
    table = [["Measure", *(f"{rows:,} rows" for rows in found)]]
    for measure in dict.fromkeys(measure for rows in found.values() for measure in rows):
        cells = []
        for row in (rows.get(measure) for rows in found.values()):
            verdict = row and row.verdict not in ("met", "no target") and row.verdict
            words = (row.flash, row.ratio_text, verdict) if row else ()
            cells.append(" ".join(str(word) for word in words if word))
        table.append([measure, *cells])
    summary.tables.append(table)

    for fewer, more in pairwise(found):
        for measure, row in found[more].items():
            small = found[fewer].get(measure)
            for beginning, target in GROWTH_TARGETS.items():
                if measure.startswith(beginning) and small and more // GROWTH == fewer:
                    own, peer = (r.flash and replace(r.flash, label="") for r in (row, small))
                    if DEVICES["opencl"] in measure:
                        target = on_gpu("opencl", target)
                    summary.judge(f"{measure}, {more:,} rows", target, own, peer)


def _queries(stand: LargeStand, device: str) -> None:
    where = f"on {DEVICES[device]}"
    _default_time(stand, device, _by_default(stand, device), where, at_least(0.95))
    curve = stand.curve("flash", device)
    for level in EQUAL_RECALLS:
        measure = f"query time {where}, at recall {level}"
        target = QUERY[device] if level == min(EQUAL_RECALLS) else NO_TARGET
        if micros := recall.micros_at(curve, level):
            stand.section.judge(measure, target, Figure(micros, "µs"), None)
        else:
            stand.section.remark(measure, target, "**missed**: recall not reached")


def _by_default(stand: LargeStand, device: str) -> Point:
    def measure() -> Point:
        stand.ready("flash", device)
        return stand.point("flash", device, None)

    return stand.context.shared.once((stand, "default", device), measure)


def _default_time(stand: LargeStand, device: str, point: Point, where: str, target: Target) -> None:
    micros = Figure(point.micros, "µs", f"p99 {point.p99_micros:,.0f}")
    stand.section.judge(f"default query {where}", NO_TARGET, micros, None)
    found = Figure(point.recall, label=f"worst tenth {point.worst_tenth:.2f}")
    stand.section.judge(f"default recall {where}", target, found, None)
    _explain(stand, device, where)


def _explain(stand: LargeStand, device: str, where: str) -> None:
    """Adds a table of what a query does in each stage, on average."""
    table, count = stand.table("flash"), min(EXPLAINED_QUERIES, len(stand.data.queries))
    means = {"Steps": "1", "Cells": "buckets", "Rows": "rows", "Offered": "offered"}
    means["µs"] = "1000 * milliseconds"
    columns = [
        f"round(coalesce(sum({value}), 0)::numeric / {count}, 1)" for value in means.values()
    ]
    with table.session.settings(stand.settings("flash", device, None)):
        lines = table.session.execute(f"""
            SELECT stage || CASE WHEN on_device THEN ', on the device' ELSE '' END,
                {", ".join(columns)}
            FROM {table.queries}, flash_explain('{table.index}', v, {K}, '{table.metric}')
            WHERE id < {count} AND stage <> 'stop' GROUP BY 1 ORDER BY min(step)""")
    rows = [
        [f"Stage of a query {where}", *means],
        *(line.split("|") for line in lines.splitlines()),
    ]
    stand.section.tables.append(rows)
    for row in rows:
        say(f"    {' | '.join(row)}")


def _rate(stand: LargeStand, device: str, point: Point, where: str) -> None:
    load = stand.load("flash", device, point, CLIENTS)
    figure = Figure(load.rate, "/s", f"p99 {load.p99_micros:,.0f} µs")
    stand.section.judge(f"queries a second {where}, {CLIENTS} clients", NO_TARGET, figure, None)


def _on_device(context: Context, stand: LargeStand) -> Table:
    """The table, with its image on the device if one is to be used."""
    return stand.ready("flash", context.accelerator() if set(context.devices()) - {"cpu"} else "")
