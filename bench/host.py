"""Facts about the machine, the server and its processes, from /proc and from SQL."""

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

from bench.session import Session

SAMPLE_SECONDS = 0.002


def _proc_field(path: str, name: str) -> str:
    match = re.search(rf"^{name}\s*:\s*(.*)", Path("/proc", path).read_text(), re.MULTILINE)
    return match[1] if match else ""


def _proc_bytes(path: str, name: str) -> int:
    return 1024 * int(_proc_field(path, name).removesuffix("kB"))


def memory_bytes() -> int:
    return _proc_bytes("meminfo", "MemTotal")


def hardware() -> dict[str, str]:
    flags = _proc_field("cpuinfo", "flags").split()
    simd = [
        flag for flag in ("avx2", "avx512f", "avx512_vnni", "avx512_vpopcntdq") if flag in flags
    ]
    model = _proc_field("cpuinfo", "model name") or os.uname().machine
    storage = ["stat", "--file-system", "--format=%T", tempfile.gettempdir()]
    return {
        "CPU": ", ".join([model, f"{len(os.sched_getaffinity(0))} cores", *simd]),
        "Memory": f"{memory_bytes() / 2**30:.0f} GB",
        "File system of the servers": subprocess.check_output(storage, text=True).strip(),
        "Load average at the start": f"{os.getloadavg()[0]:.1f}",
    }


def software(session: Session) -> str:
    extensions = session.rows(
        "SELECT extname, extversion FROM pg_extension WHERE extname IN ('flash', 'vector')"
    )
    versions = [f"{row['extname']} {row['extversion']}" for row in extensions]
    return ", ".join([f"PostgreSQL {session.execute('SHOW server_version')}", *versions])


def devices(session: Session) -> dict[str, str]:
    """The OpenCL devices that flash can use: the type of each, by name."""
    rows = session.rows("SELECT name, type FROM flash_devices() WHERE usable")
    return {row["name"]: row["type"] for row in rows}


def peak_private_bytes(pid: int, work: Callable[[], object]) -> int:
    """The most anonymous memory that a process holds while work() runs, or just after."""
    samples = []
    done = threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_SECONDS):
            samples.append(_proc_bytes(f"{pid}/status", "RssAnon"))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        work()
    finally:
        done.set()
        sampler.join()
    return max([*samples, _proc_bytes(f"{pid}/status", "RssAnon")])
