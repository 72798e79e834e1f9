"""Runs a cell's statements from a client, under the settings that bring about one plan.

The loop in search.py will not do here, since PL/pgSQL runs its statement without parallel workers.
"""

import math
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench.common import BenchError
from bench.session import Session, literal
from bench.suites.shapes.cells import Cell

TIMEOUT_MICROS = 10e6
LEAST_TIMEOUT_MICROS = 20e3  # so that a pause of the machine does not stop a fast plan
ROUNDS = 2  # in a pass

LONG_LIST = re.compile(r"[-+.\de]+(?:, ?[-+.\de]+){15,}")
DISABLED = re.compile(r"\n *Disabled: true")
SCAN = re.compile(r"(?:Parallel )?(?:\w+ )*Scan(?: \(\w+\))?(?: (?:on|using) \w+)?")
FLASH_CHOICE = re.compile(r"^\s*((?:[\w ]*Strategy|Device): .*)", re.MULTILINE)


@dataclass(frozen=True)
class Plan:
    name: str
    settings: Mapping[str, object] = field(default_factory=dict)
    hidden: str | None = None  # an index that is dropped until the transaction is rolled back


@dataclass(frozen=True)
class Reply:
    micros: float
    recall: float
    in_order: bool = True
    timed_out: bool = False


@dataclass
class Run:
    """The replies to some of a cell's queries."""

    plan: Plan
    replies: list[Reply] = field(default_factory=list)

    @property
    def micros(self) -> float:
        return float(np.mean([reply.micros for reply in self.replies]))

    @property
    def recall(self) -> float:
        return float(np.mean([reply.recall for reply in self.replies]))

    @property
    def in_order(self) -> bool:
        return all(reply.in_order for reply in self.replies)

    @property
    def timed_out(self) -> bool:
        return any(reply.timed_out for reply in self.replies)

    def figures(self) -> dict[str, Any]:
        return {
            "plan": self.plan.name,
            "queries": len(self.replies),
            "micros": round(self.micros, 1),
            "recall": round(self.recall, 4),
            "in_order": self.in_order,
            "timed_out": self.timed_out,
        }


@dataclass(frozen=True)
class Client:
    session: Session
    cell: Cell
    plan: Plan

    def explain(self, analyze: bool = False) -> str:
        """The plan of the first query, without the vector's elements."""
        with self._transaction():
            options = "ANALYZE, BUFFERS" if analyze else "COSTS OFF"
            text = self.session.execute(f"EXPLAIN ({options}) {self.cell.explained}")
        return DISABLED.sub("", LONG_LIST.sub("...", text))

    def replies(self, queries: Iterable[int], timeout: float = TIMEOUT_MICROS) -> Iterator[Reply]:
        """A statement that is stopped after `timeout` microseconds has found nothing."""
        statements = self.cell.statements
        millis = math.ceil(min(max(timeout, LEAST_TIMEOUT_MICROS), TIMEOUT_MICROS) / 1e3)
        with self._transaction():
            for query in queries:
                yield self._score(query, *self.session.timed(statements[query], millis))

    def run(self, queries: Iterable[int], seconds: float) -> Run:
        """Ask one query, and further ones until the time is up.  Every statement must end."""
        run = Run(self.plan, list(self.replies(within(seconds, queries))))
        if run.timed_out:
            raise BenchError(f"a statement took over {TIMEOUT_MICROS / 1e6:g} s: {self.plan.name}")
        return run

    def _score(self, query: int, micros: float, lines: list[str] | None) -> Reply:
        if lines is None:
            return Reply(micros, 0, timed_out=True)
        ids = [int(first) for line in lines if (first := line.partition("|")[0])]
        truth = self.cell.truth
        return Reply(micros, truth.recall(query, ids), truth.in_order(query, ids))

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        """The statement is planned once beforehand, to fill the caches that a DROP empties."""
        settings = {**self.plan.settings, **self.cell.settings}
        commands = [
            "BEGIN",
            "DISCARD PLANS",  # of functions, which were made under other settings
            *([f"DROP INDEX IF EXISTS {self.plan.hidden}"] if self.plan.hidden else []),
            *(f"SET LOCAL {name} = {literal(value)}" for name, value in settings.items()),
            f"EXPLAIN {self.cell.explained}",
        ]
        self.session.execute(";\n".join(commands))
        yield
        self.session.execute("ROLLBACK")


def within(seconds: float, queries: Iterable[int]) -> Iterator[int]:
    """The first query, and further ones for as long as whoever asks them has time left."""
    deadline = time.monotonic() + seconds
    for query in queries:
        yield query
        if time.monotonic() > deadline:
            return


def take_turns(clients: Sequence[Client], passes: int, seconds: float) -> list[Run]:
    """Each client's fastest pass.  They alternate within a pass, and each has `seconds` for it."""
    queries = range(len(clients[0].cell.queries))
    runs = [[Run(client.plan) for _ in range(passes)] for client in clients]
    turns = list(zip(clients, runs, strict=True))
    for number in range(passes):
        for first in range(ROUNDS):
            for client, own in turns:
                own[number].replies += client.run(queries[first::ROUNDS], seconds / ROUNDS).replies
            turns.reverse()
    return [min(own, key=lambda run: run.micros) for own in runs]


def outline(plan: str) -> str:
    """The scans of a plan, and what flash chose at run time."""
    return ", ".join(dict.fromkeys([*SCAN.findall(plan), *FLASH_CHOICE.findall(plan)]))
