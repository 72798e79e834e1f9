"""The count-min sketch, beside an exact GROUP BY."""

import argparse
import gzip
import math
import re
from functools import partial

from bench import host
from bench.common import BenchError, Unavailable, say
from bench.context import Context, Work
from bench.report import NO_TARGET, Figure, Target, at_least, faster, growth
from bench.server import MB, Server
from bench.session import Session, literal

ROWS = 10_000_000
ROWS_FOR_A_KEY = 10
ROW_BYTES = 16  # of which the server's tuning makes room for six times as many
TOP = 100

KEYS = {"bigint": "k", "text": "'user-' || k"}
PARTS = ("accuracy", "speed", "devices")

# Widths and depths: the default, the one with most work for each add, and one that fits no cache.
SHAPES = ((16384, 5), (1024, 32), (1 << 20, 4))
DEVICE_ROWS = 1_000_000
DEVICE_PASSES = 3

# Otherwise the scan of a large table starts where the last one stopped.
SAME_ROWS = {"synchronize_seqscans": "off", "max_parallel_workers_per_gather": 0}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="only these")
    add("--types", nargs="+", choices=KEYS, default=tuple(KEYS), help="the keys' types")


def set_up(context: Context) -> list[Work]:
    return []


def run(context: Context) -> None:
    options = context.options
    rows = options.rows or ROWS
    size = rows * ROW_BYTES * len(options.types)
    with context.cluster("sketch", size, ["flash", "pg_prewarm"]) as (server, session):
        if set(options.parts) != {"accuracy"}:
            say("loading")
            work: list[Work] = [partial(_load, server, key, rows) for key in options.types]
            if "devices" in options.parts:
                work.append(partial(context.start_device, server))
            context.together(work)

        for part in options.parts:
            with context.attempt(part, part):
                if part == "accuracy":
                    accuracy(context, server, session)
                elif part == "speed":
                    for key in options.types:
                        speed(context, server, key, rows)
                else:
                    devices(context, session, options.types[0], min(rows, DEVICE_ROWS))


def _load(server: Server, key: str, rows: int) -> None:
    """Every tenth row has the next key, so that each occurs.  The others have any."""
    drawn = f"(hashint8(i) & 2147483647) % {-(-rows // ROWS_FOR_A_KEY)}"
    with server.connect() as session:
        session.execute(f"""
            CREATE UNLOGGED TABLE {key}_keys AS SELECT {KEYS[key]} AS k FROM (
                SELECT CASE i % {ROWS_FOR_A_KEY} WHEN 0 THEN i / {ROWS_FOR_A_KEY} ELSE {drawn} END
                FROM (SELECT generate_series(0::bigint, {rows - 1})) AS s (i)) AS t (k);
            SELECT pg_prewarm('{key}_keys');
            VACUUM (FREEZE, ANALYZE) {key}_keys""")


def _words(context: Context) -> list[bytes]:
    try:
        package = context.store.debian_package("dict-gcide")
    except (BenchError, OSError) as error:
        raise Unavailable("Debian's dict-gcide could not be downloaded") from error
    text = gzip.decompress((package / "usr/share/dictd/gcide.dict.dz").read_bytes())
    return re.findall(rb"[a-z]+", text.lower())


def accuracy(context: Context, server: Server, session: Session) -> None:
    path = server.directory / "words"
    path.write_bytes(b"\n".join(_words(context)))
    path.chmod(0o644)
    session.execute(f"""
        CREATE UNLOGGED TABLE words (word text);
        COPY words FROM {literal(path)};
        CREATE TABLE exact AS SELECT word, count(*), rank() OVER (ORDER BY count(*) DESC)
        FROM words GROUP BY word;
        CREATE TABLE sketch AS SELECT flash_sketch_agg(word) AS s FROM words""")
    [info] = session.rows("SELECT i.*, pg_column_size(s) FROM sketch, flash_sketch_info(s) AS i")
    allowed = info["error"] * info["total"]
    [seen] = session.rows(f"""
        SELECT count(*), count(*) FILTER (WHERE excess < 0) AS below, avg(excess), max(excess),
            avg((excess <= {allowed})::int) AS within
        FROM (SELECT flash_sketch_count(s, word) - count FROM sketch, exact) AS t (excess)""")
    found = session.value(f"""(
        SELECT count(*) FROM sketch, flash_sketch_top(s, {TOP}) JOIN exact ON word = key
        WHERE rank <= {TOP})""")

    about = (
        f"The {info['total']:,} words of Debian's `dict-gcide`, {seen['count']:,} of them distinct,"
        f" in a sketch of width {info['width']:,} and depth {info['depth']}."
    )
    judge = context.report.section("accuracy", about).judge
    never = Target("none", lambda value: value == 0)
    judge("Below the true count", never, Figure(seen["below"], "words"), None)
    within = Figure(seen["within"])
    judge(f"Share within ε·N = {allowed:,.0f}", at_least(info["confidence"]), within, None)
    judge(f"Of the true top {TOP}", at_least(TOP), Figure(found, "words"), None)
    judge("Mean excess", NO_TARGET, Figure(seen["avg"], "counts", f"at most {seen['max']}"), None)
    judge("Stored size", NO_TARGET, Figure(info["pg_column_size"] / 1024, "kB"), None)


def speed(context: Context, server: Server, key: str, rows: int) -> None:
    """Both sides name the most frequent keys.  The GROUP BY has the memory never to spill."""
    table = f"{key}_keys"
    about = f"{rows:,} rows with {-(-rows // ROWS_FOR_A_KEY):,} distinct keys of type `{key}`."
    judge = context.report.section(f"speed, {key}", about).judge

    def sketch(source: str) -> str:
        return f"SELECT flash_sketch_top(flash_sketch_agg(k), {TOP}) FROM {source} AS t"

    def measure(statement: str, workers: int) -> tuple[Figure, Figure]:
        """The time, and the private memory of the backend, which is a new one."""
        times = []
        with server.connect() as session:
            session.execute(
                f"SET work_mem = '1GB'; SET max_parallel_workers_per_gather = {workers}"
            )
            session.execute(f"SELECT count(*) FROM {table}")  # maps the table's buffers
            most = host.peak_private_bytes(
                session.value("pg_backend_pid()"),
                lambda: times.append(_fastest(session, statement, context.options.passes)),
            )
        return Figure(times[0], "s"), Figure(most / MB, "MB")

    exact = f"SELECT k, count(*) FROM {table} GROUP BY k ORDER BY 2 DESC LIMIT {TOP}"
    own, own_memory = measure(sketch(table), 0)
    peer, peer_memory = measure(exact, 0)
    judge("In one process", faster(3), own, peer)
    judge(
        "`count(k)`, which only reads",
        NO_TARGET,
        measure(f"SELECT count(k) FROM {table}", 0)[0],
        None,
    )

    if workers := context.cores - 1:
        best = min(peer, measure(exact, workers)[0], key=lambda figure: figure.value)
        judge("With parallel workers", faster(3), measure(sketch(table), workers)[0], best)

    _, less = measure(sketch(f"(TABLE {table} LIMIT {rows // 10})"), 0)
    judge("Private memory", NO_TARGET, own_memory, peer_memory)
    judge("The same, beside flash on a tenth of the rows", growth(1.25), own_memory, less)


def devices(context: Context, session: Session, key: str, rows: int) -> None:
    device = context.accelerator()
    about = f"A sketch of {rows:,} of the rows of type `{key}`, in one process."
    judge = context.report.section("devices", about).judge
    for width, depth in SHAPES:
        statement = f"""
            SELECT md5(flash_sketch_send(flash_sketch_agg(k, 1, {width}, {depth})))
            FROM (TABLE {key}_keys LIMIT {rows}) AS t"""
        times = {setting: Figure(math.inf, "s") for setting in ("cpu", device, "auto")}
        digests = set()
        for setting in list(times) * DEVICE_PASSES:
            with session.settings({"flash.device": setting, **SAME_ROWS}):
                seconds = session.seconds(f"CREATE TEMPORARY TABLE made AS {statement}")
            times[setting] = Figure(min(seconds, times[setting].value), "s")
            digests.add(session.execute("TABLE made; DROP TABLE made"))
        if len(digests) > 1:
            raise BenchError("the CPU and the device gave different sketches")
        shape = f"{width:,} × {depth}"
        judge(
            f"{shape}: {device.upper()} beside the CPU", faster(None), times[device], times["cpu"]
        )
        better = min(times["cpu"], times[device], key=lambda figure: figure.value)
        judge(f"{shape}: `auto` beside the better", faster(0.8), times["auto"], better)


def _fastest(session: Session, statement: str, passes: int) -> float:
    return min(session.seconds(statement) for _ in range(passes))
