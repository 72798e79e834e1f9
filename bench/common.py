"""What every part of the benchmark shares: array types, its one error, and progress messages."""

import sys
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Vectors = NDArray[np.float32]

K = 10  # neighbours asked of every query

_started = time.monotonic()


class BenchError(Exception):
    """A fault that the user can act on; it is shown without a traceback."""


def say(message: str) -> None:
    print(f"[{time.monotonic() - _started:6.1f} s] {message}", file=sys.stderr, flush=True)
