"""What every part of the benchmark shares: array types, its errors, and progress messages."""

import importlib
import sys
import threading
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Vectors = NDArray[np.float32]

K = 10  # neighbours asked of every query

_started = time.monotonic()
_importing = threading.Lock()  # large packages do not bear being imported by two threads


class BenchError(Exception):
    """A fault that the user can act on; it is shown without a traceback."""


class Unavailable(BenchError):
    """The host lacks what a measurement needs: a GPU, a peer or a library."""


def library(name: str) -> Any:
    """Import a package that is not in requirements.txt, because few parts need it."""
    try:
        with _importing:
            return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise Unavailable(f"the Python package {error.name} is not installed") from error


def say(message: str) -> None:
    print(f"[{time.monotonic() - _started:6.1f} s] {message}", file=sys.stderr, flush=True)
