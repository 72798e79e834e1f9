"""Ten times the rows: the growth of the build and of a query, and the GPU beside the CPU."""

import argparse
from dataclasses import replace
from functools import partial

from bench import recall, stand
from bench.context import DEVICES, Context, Work, on_gpu
from bench.report import Figure, faster, growth
from bench.stand import Stand
from bench.suites.dense import speed
from bench.sweep import EQUAL_RECALLS

GROWTH = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("set", nargs="?", default="patches", help="default: %(default)s")


def set_up(context: Context) -> list[Work]:
    return [partial(_set_up, context)]


def run(context: Context) -> None:
    _set_up(context)
    small, large = _stands(context)
    name = large.section.name
    with context.attempt(name, "CREATE INDEX"):
        fewer = Figure(small.build("flash").fast, "s", small.name)
        more = Figure(large.build("flash").fast, "s")
        large.section.judge("CREATE INDEX, until the first fast query", growth(15), more, fewer)
    for device in context.devices():
        with context.attempt(name, f"query time on {DEVICES[device]}"):
            _query_growth(small, large, device)
    for count in speed.CLIENTS:
        with context.attempt(name, f"the GPU beside the CPU, {speed.plural(count)}"):
            _clients(context, large, count)


def _stands(context: Context) -> tuple[Stand, Stand]:
    data = stand.data_set(context, context.options.set)
    fewer = replace(data, base=data.base[: len(data.base) // GROWTH])
    return stand.of(context, fewer, alone=True), stand.of(context, data, alone=True)


def _set_up(context: Context) -> None:
    context.together(work for one in _stands(context) for work in one.set_up(["flash"]))


def _query_growth(small: Stand, large: Stand, device: str) -> None:
    target = on_gpu(device, growth(4))
    for level in EQUAL_RECALLS:
        measure = f"query time on {DEVICES[device]}, at recall {level}"
        fewer, more = (
            recall.micros_at(one.curve("flash", device), level) for one in (small, large)
        )
        if fewer and more:
            figures = Figure(more, "µs"), Figure(fewer, "µs", small.name)
            large.section.judge(measure, target, *figures)
        else:
            large.section.remark(measure, target, "**missed**: recall not reached")


def _clients(context: Context, large: Stand, count: int) -> None:
    device = context.accelerator()
    _, cpu = speed.flash_load(large, "cpu", count)
    point, own = speed.flash_load(large, device, count)
    where, times = f"on {DEVICES[device]}, {speed.plural(count)}", 3 if device == "gpu" else None
    speed.judge_load(large.section, where, times, point, own, cpu, "flash on the CPU", 1)
    p99s = Figure(own.p99_micros, "µs"), Figure(cpu.p99_micros, "µs", "flash on the CPU")
    large.section.judge(f"p99 {where}", faster(None), *p99s)
    speed.judge_auto(large, count, {"cpu": cpu, device: own})
