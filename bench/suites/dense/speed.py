"""Query times at equal recall: one client in the server, and one or many through pgbench."""

from bench import recall
from bench.clients import Load, look_up
from bench.common import Unavailable
from bench.context import DEVICES, Context, on_gpu
from bench.peers import faiss as library
from bench.recall import Point
from bench.report import NO_TARGET, Figure, Section, Target, at_least, faster, rate
from bench.stand import LABELS, Stand
from bench.sweep import EQUAL_RECALLS

CPU_TIMES = {"fashion": 2, "words": 5, "sift": 5, "sentences": 10, "wide": 10}  # any other: 1
METRIC_TIMES = {"l1": 3, "hamming": 10}  # on the CPU, for any data set
GPU_TIMES = {"sift": 5, "sentences": 40, "wide": 25}
GPU_RATES = {"sentences": 10}
GPU_QUERIES_A_SECOND = {"sentences": 100_000}  # of the most clients, with default settings
CLIENTS = (1, 32)
AUTO_SHARE = 0.8  # of the rate of the better of the CPU and the GPU
LOWER = Target("lower", lambda ratio: ratio > 1, lambda own, peer: peer / own)


def cpu(context: Context, stand: Stand) -> None:
    target = faster(METRIC_TIMES.get(stand.data.metric) or CPU_TIMES.get(stand.data.name, 1))
    _beside_hnsw(context, stand, context.present("cpu"), target)


def gpu(context: Context, stand: Stand) -> None:
    device = context.accelerator()
    times = None if stand.data.metric in METRIC_TIMES else GPU_TIMES.get(stand.data.name)
    _beside_hnsw(context, stand, device, on_gpu(device, faster(times)))


def ivfflat(context: Context, stand: Stand) -> None:
    if "ivfflat" not in context.options.indexes:
        raise Unavailable("IVFFlat was not run")
    if stand.data.metric == "l1":
        raise Unavailable("IVFFlat has no class for L1")
    built = stand.build("ivfflat").fast
    _beside_other(context, stand, LABELS["ivfflat"], built, stand.curve("ivfflat"))


def faiss(context: Context, stand: Stand) -> None:
    for name, measure in library.INDEXES.items():
        built, curve = measure(stand.data, context.cores, context.options.passes)
        context.report.facts["FAISS"] = library.version()
        stand.section.add_curve(name, curve)
        _beside_other(context, stand, name, built, curve)


def clients(context: Context, stand: Stand) -> None:
    if not {"flash", "hnsw"} <= set(context.options.indexes):
        raise Unavailable("it needs both flash and HNSW")
    hnsw = stand.best("hnsw")
    about = f"HNSW, `ef_search` {hnsw.setting}, recall {hnsw.recall:.4f}"
    if hnsw.recall < max(EQUAL_RECALLS):
        about += ", the most that it reaches"
    for count in CLIENTS:
        peer = stand.load("hnsw", "", hnsw, count)
        own = {}
        for device in reversed(context.devices()):
            where = f"on {DEVICES[device]}, {plural(count)}"
            times = GPU_RATES.get(stand.data.name) if device == "gpu" else None
            with context.attempt(stand.section.name, f"queries a second {where}"):
                point, load = flash_load(stand, device, count)
                judge_load(stand.section, where, times, point, load, peer, about, hnsw.recall)
                p99s = Figure(load.p99_micros, "µs"), Figure(peer.p99_micros, "µs", "HNSW")
                stand.section.judge(f"p99 {where}", LOWER if times else faster(None), *p99s)
                own[device] = load
        judge_auto(stand, count, own)


def throughput(context: Context, stand: Stand) -> None:
    device, count = context.accelerator(), max(CLIENTS)
    table = stand.ready("flash", device)
    lookups = look_up(table, count, max(1, context.cores // 2), context.options.client_seconds)
    point = stand.point("flash", device, None)
    load = stand.load("flash", device, point, count)
    bound = GPU_QUERIES_A_SECOND.get(stand.data.name)
    label = f"recall {point.recall:.4f}, p99 {load.p99_micros:,.0f} µs"
    stand.section.judge(
        f"queries a second on {DEVICES[device]} with default settings, {plural(count)}",
        on_gpu(device, at_least(bound) if bound else NO_TARGET),
        Figure(load.rate, "/s", label),
        Figure(lookups.rate, "/s", "a B-tree lookup of one row"),
    )


def flash_load(stand: Stand, device: str, count: int) -> tuple[Point, Load]:
    point = stand.best("flash", device)
    return point, stand.load("flash", device, point, count)


def judge_load(
    section: Section,
    where: str,
    times: float | None,
    point: Point,
    own: Load,
    peer: Load,
    about: str,
    level: float,
) -> None:
    """Below the recall `level`, or the highest compared, no rate meets the target."""
    target = rate(times)
    if times and point.recall < min(level, max(EQUAL_RECALLS)):
        target = target.missed("at equal recall")
    label = f"`flash.recall` {point.setting}, recall {point.recall:.4f}"
    figures = Figure(own.rate, "/s", label), Figure(peer.rate, "/s", about)
    section.judge(f"queries a second {where}", target, *figures)


def judge_auto(stand: Stand, count: int, loads: dict[str, Load]) -> None:
    """`auto` never takes a device that stands in for a GPU, so that one is no yardstick."""
    if len(loads) < 2:
        return
    better = max(loads.keys() - {"opencl"}, key=lambda device: loads[device].rate)
    auto = stand.load("flash", "auto", stand.best("flash", better), count)
    own = Figure(auto.rate, "/s", f"p99 {auto.p99_micros:,.0f} µs")
    peer = Figure(loads[better].rate, "/s", f"flash on {DEVICES[better]}")
    measure = f"queries a second under `auto`, {plural(count)}"
    stand.section.judge(measure, rate(AUTO_SHARE), own, peer)


def plural(count: int) -> str:
    return "one client" if count == 1 else f"{count} clients"


def _beside_hnsw(context: Context, stand: Stand, device: str, target: Target) -> None:
    flash = stand.curve("flash", device) if "flash" in context.options.indexes else []
    hnsw = stand.curve("hnsw") if "hnsw" in context.options.indexes else []
    _compare(stand.section, device, target, flash, hnsw, LABELS["hnsw"])


def _beside_other(
    context: Context, stand: Stand, name: str, built: float, curve: list[Point]
) -> None:
    runs = "flash" in context.options.indexes
    own = Figure(stand.build("flash").fast, "s") if runs else None
    stand.section.judge("time to build", faster(None), own, Figure(built, "s", name))
    flash = stand.curve("flash", "cpu") if runs else []
    _compare(stand.section, "cpu", faster(None), flash, curve, name)


def _compare(
    section: Section, device: str, target: Target, flash: list[Point], peer: list[Point], name: str
) -> None:
    reach = max((point.recall for point in peer), default=1)
    for level in sorted({min(level, reach) for level in EQUAL_RECALLS}):
        measure = f"query time on {DEVICES[device]}, at recall {level:g}"
        if level not in EQUAL_RECALLS:
            measure += f", the most that {name} reaches"
        own, other = recall.micros_at(flash, level), recall.micros_at(peer, level)
        if flash and own is None:
            section.remark(measure, target, "**missed**: recall not reached")
        else:
            own_figure = Figure(own, "µs") if own else None
            section.judge(measure, target, own_figure, Figure(other, "µs", name) if other else None)
