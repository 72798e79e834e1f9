"""Finds the plans that may be the peer's fastest for a statement, at a given recall."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from enum import Enum
from functools import partial

from bench.common import BenchError
from bench.session import Session
from bench.suites.shapes.cells import Cell
from bench.suites.shapes.databases import HNSW_INDEX
from bench.suites.shapes.plans import Client, Plan, Reply, Run, within

SERIAL = {"max_parallel_workers_per_gather": 0}
PARALLEL = {"parallel_setup_cost": 0, "parallel_tuple_cost": 0, "min_parallel_index_scan_size": 0}
BY_INDEX = {"enable_seqscan": "off", "enable_bitmapscan": "off"}
BY_BITMAP = {"enable_seqscan": "off", "enable_indexscan": "off"}
SEQUENTIAL = {"enable_indexscan": "off", "enable_bitmapscan": "off"}
EXACT_PLANS = (
    Plan("the planner's choice without HNSW", {}, HNSW_INDEX),
    Plan("parallel sequential scan", SEQUENTIAL | PARALLEL, HNSW_INDEX),
    Plan("parallel index scan", BY_INDEX | PARALLEL, HNSW_INDEX),
    Plan("parallel bitmap scan", BY_BITMAP | PARALLEL, HNSW_INDEX),
    Plan("index scan", BY_INDEX | SERIAL, HNSW_INDEX),
    Plan("bitmap scan", BY_BITMAP | SERIAL, HNSW_INDEX),
)
PROBE_SECONDS = 0.03  # for each of those

DEFAULT_HNSW = Plan("HNSW as the planner chooses it, at its defaults")
LEAST_EF, MOST_EF = 10, 1000
EF_STEP = 1.16  # the search for ef_search ends when it is known within this factor
FEW_TUPLES = 5000
TUPLES = (20_000, 100_000, 2**31 - 1)  # from pgvector's default up

# These are multiples of the best time so far.
CLOSE = 1.25  # a plan within this is timed beside flash
HOPELESS = 1.5  # the same for HNSW beside an exact plan, since its trials load every core
TIMEOUT = 3  # for one statement of a trial
GRACE_QUERIES = 2  # whose time a trial may use up in advance


class Verdict(Enum):
    REACHED = "reached the recall"
    MISSED = "missed the recall"
    SLOW = "too slow"


def hnsw_plan(order: str, tuples: int, ef: int) -> Plan:
    settings = {"enable_sort": "off", "hnsw.iterative_scan": order, "hnsw.ef_search": ef}
    if order == "off":
        return Plan(f"HNSW, ef_search {ef}", settings)
    settings |= {"hnsw.max_scan_tuples": tuples, "hnsw.scan_mem_multiplier": 1000}
    return Plan(f"HNSW, {order}, ef_search {ef}, max_scan_tuples {tuples}", settings)


def verdict(replies: Sequence[Reply], count: int, recall: float, best: float) -> Verdict | None:
    """What the first replies to `count` queries show, or None if that takes more of them."""
    grace = 0 if len(replies) == count else GRACE_QUERIES
    if sum(reply.micros for reply in replies) > HOPELESS * best * (len(replies) + grace):
        return Verdict.SLOW
    if round(sum(1 - reply.recall for reply in replies) - (1 - recall) * count, 9) > 0:
        return Verdict.SLOW if any(reply.timed_out for reply in replies) else Verdict.MISSED
    return Verdict.REACHED if len(replies) == count else None


def least_ef(attempt: Callable[[int], Verdict], at_most: Verdict) -> int | None:
    """Bisect for the least ef_search that reaches the recall, given the verdict on the greatest."""
    if at_most is Verdict.MISSED:
        return None
    if (at_least := attempt(LEAST_EF)) is not Verdict.MISSED:
        return LEAST_EF if at_least is Verdict.REACHED else None
    low, high, found = LEAST_EF, MOST_EF, MOST_EF if at_most is Verdict.REACHED else None
    while high > max(low * EF_STEP, low + 1):
        middle = round(math.sqrt(low * high))
        outcome = attempt(middle)
        low, high = (middle, high) if outcome is Verdict.MISSED else (low, middle)
        found = middle if outcome is Verdict.REACHED else found
    return found


def sweep(attempt: Callable[[Plan], Verdict], order: str) -> bool:
    """Try the settings of one kind of scan, and tell whether any reached the recall.

    max_scan_tuples is raised until the greatest ef_search no longer misses the recall.
    """
    for tuples in TUPLES[:1] if order == "off" else TUPLES:
        if (at_most := attempt(hnsw_plan(order, tuples, MOST_EF))) is not Verdict.MISSED:
            break
    plan = partial(hnsw_plan, order, tuples)
    ef = least_ef(lambda ef: attempt(plan(ef)), at_most)
    if ef is not None and order != "off":
        attempt(hnsw_plan(order, FEW_TUPLES, ef))
    return ef is not None


def close_to_best(runs: Iterable[Run], bound: float = math.inf) -> list[Run]:
    """The two fastest, as far as they are close to each other and within a bound."""
    fastest = sorted(runs, key=lambda run: run.micros)[:2]
    return [run for run in fastest if run.micros <= min(CLOSE * fastest[0].micros, bound)]


class Trials:
    """Rough times and recalls of the peer's plans.  None of them is reported as the peer's time."""

    def __init__(self, sessions: Sequence[Session], cell: Cell, recall: float) -> None:
        self.sessions, self.cell, self.recall = sessions, cell, recall
        self.log: list[dict[str, object]] = []
        self._exact: list[Run] = []
        self._hnsw: list[Run] = []  # those that reached the recall

    def finalists(self) -> tuple[list[Plan], list[Plan]]:
        """The plans to be timed, and any that may be faster but returns rows out of order."""
        indexed = HNSW_INDEX in self._client(hnsw_plan("off", 0, LEAST_EF)).explain()
        first, *others = self._distinct_exact_plans()
        self._try_exact(first)
        if indexed:  # these are quick, and what they find may cut the other exact plans short
            if HNSW_INDEX in self._client(DEFAULT_HNSW).explain():
                self._attempt(DEFAULT_HNSW)
            sweep(self._attempt, "off")
        for plan in others:
            self._try_exact(plan)
        # A strict scan does a relaxed one's work and drops rows, so it fails where that does.
        if indexed and sweep(self._attempt, "relaxed_order"):
            sweep(self._attempt, "strict_order")
        if self._best == math.inf:
            raise BenchError("none of the peer's plans ended in time")

        exact = close_to_best(self._exact, CLOSE * self._best)
        hnsw = close_to_best((run for run in self._hnsw if run.in_order), HOPELESS * self._best)
        unsorted = close_to_best((run for run in self._hnsw if not run.in_order), self._best)
        return [run.plan for run in exact + hnsw], [run.plan for run in unsorted[:1]]

    @property
    def _best(self) -> float:
        runs = [*self._exact, *(run for run in self._hnsw if run.in_order)]
        return min((run.micros for run in runs), default=math.inf)

    def _client(self, plan: Plan) -> Client:
        return Client(self.sessions[0], self.cell, plan)

    def _distinct_exact_plans(self) -> list[Plan]:
        plans: dict[str, Plan] = {}
        for plan in EXACT_PLANS:
            plans.setdefault(self._client(plan).explain(), plan)
        return list(plans.values())

    def _try_exact(self, plan: Plan) -> None:
        """It runs alone, since it may have parallel workers, and counts with its best time."""
        queries = within(PROBE_SECONDS, range(len(self.cell.queries)))
        run = Run(plan, list(self._client(plan).replies(queries, HOPELESS * self._best)))
        self.log.append(run.figures())
        if ended := [reply for reply in run.replies if not reply.timed_out]:
            if any(reply.recall < 1 or not reply.in_order for reply in ended):
                raise BenchError(f"an exact plan gave other rows than the right ones: {plan.name}")
            self._exact.append(Run(plan, [min(ended, key=lambda reply: reply.micros)]))

    def _attempt(self, plan: Plan) -> Verdict:
        """Share the queries among the connections, which stop as soon as there is a verdict."""
        count, best, run = len(self.cell.queries), self._best, Run(plan)
        verdicts: list[Verdict] = []

        def ask(session: Session, queries: Iterable[int]) -> None:
            for reply in Client(session, self.cell, plan).replies(queries, TIMEOUT * best):
                run.replies.append(reply)
                if outcome := verdict(run.replies[:], count, self.recall, best):
                    verdicts.append(outcome)

        def share(first: int) -> Iterator[int]:
            return (query for query in range(first, count, len(self.sessions)) if not verdicts)

        with ThreadPoolExecutor(len(self.sessions)) as pool:
            list(pool.map(ask, self.sessions, map(share, range(min(count, len(self.sessions))))))
        self.log.append(run.figures() | {"verdict": verdicts[0].value})
        if verdicts[0] is Verdict.REACHED:
            self._hnsw.append(run)
        return verdicts[0]
