"""What is costly to make, such as a loaded table or a peer's index, made once for all who ask."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, TypeVar

T = TypeVar("T")


class Shared:
    def __init__(self) -> None:
        self.resources = ExitStack()  # closed by clear()
        self._made: dict[Hashable, Future[Any]] = {}
        self._lock = threading.Lock()

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """The result of the first call with this key, or its error.  Any thread may ask."""
        own: Future[T] = Future()
        with self._lock:
            first: Future[T] = self._made.setdefault(key, own)
        if first is own:
            try:
                own.set_result(make())
            except BaseException as error:  # noqa: BLE001
                own.set_exception(error)
        return first.result()

    def forget(self, key: Hashable) -> None:
        self._made.pop(key, None)

    def clear(self) -> None:
        self._made.clear()
        self.resources.close()
