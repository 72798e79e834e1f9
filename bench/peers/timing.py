"""The loop that times a library in this process, one query at a time."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bench.common import Array


def time_calls(calls: Sequence[Callable[[], Any]], passes: int) -> tuple[list[Any], Array]:
    """Each call's result, and its microseconds in the fastest pass."""
    micros, results = np.empty((passes, len(calls))), [calls[0]()] * len(calls)
    for times in micros:
        for i, call in enumerate(calls):
            started = time.perf_counter()
            results[i] = call()
            times[i] = 1e6 * (time.perf_counter() - started)
    return results, min(micros, key=np.sum)
