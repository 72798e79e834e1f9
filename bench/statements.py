"""Times whole-table functions and joins as whole statements, and scores what they return."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from bench import recall
from bench.common import BenchError, K, say
from bench.context import Context
from bench.recall import Answered
from bench.session import Session
from bench.table import Table

LONG_SECONDS = 8  # a statement that takes longer is not run again


@dataclass(frozen=True)
class Timing:
    """One call of a function, at one value of flash.recall."""

    setting: float
    count_seconds: float
    store_seconds: float  # CREATE TABLE AS
    rows: int
    recall: float | None = None

    def scaled(self, factor: float) -> "Timing":
        count, store = factor * self.count_seconds, factor * self.store_seconds
        return replace(self, count_seconds=count, store_seconds=store)


@dataclass(frozen=True)
class Statements:
    """A loaded table.  Each measurement has its own connection, which an error may end."""

    context: Context
    table: Table
    settings: Mapping[str, object] = field(default_factory=dict)  # of every connection

    def build(self, device: str, column: str = "v") -> float:
        """Make the index anew and prewarm it; return the seconds that took."""
        index = self.table.index
        create = (
            f"CREATE INDEX {index} ON {self.table.name} USING {self.context.flash_method(column)}"
        )
        with self.table.server.connect() as session, session.settings(self.settings):
            session.execute(f"DROP INDEX IF EXISTS {index}; SET flash.device = {device}")
            created = session.seconds(create)
            warmed = session.seconds(f"SELECT flash_prewarm('{index}')")
        say(f"  built flash in {created:.2f} s, and prewarmed it in {warmed:.2f} s")
        return created + warmed

    def time(self, call: str, device: str, setting: float) -> Timing:
        """Time a call, and leave its rows in the table `found`."""
        with self._connect(device) as session:
            return self._timing(session, call, setting, _store(session, call, setting), None)

    def count_once(self, call: str, device: str, setting: float) -> float:
        with self._connect(device) as session:
            session.execute(f"SET flash.recall = {setting}")
            return session.seconds(f"SELECT count(*) FROM {call}")

    def reach(
        self, call: str, device: str, known: Answered, level: float, settings: Sequence[float]
    ) -> Timing:
        """Time a batch or a graph at the first setting that reaches a recall, or else the last."""
        query, row = ("source", "target") if "knn_graph" in call else ("query_id", "id")
        with self._connect(device) as session:
            for setting in settings:
                stored = _store(session, call, setting)
                lists = session.rows(
                    f"SELECT {query} AS query, array_agg({row} ORDER BY distance) AS ids FROM found"
                    f" WHERE {query} < {len(known.truth)} GROUP BY 1"
                )
                found = {entry["query"]: entry["ids"] for entry in lists}
                if any(len(found.get(i, ())) != K for i in range(len(known.truth))):
                    raise BenchError(f"{call} did not return {K} rows for each query")
                reached = recall.recalls(known, [found[i] for i in sorted(found)]).mean()
                say(f"  {device} at {setting}: recall {reached:.4f}, stored in {stored:.3f} s")
                if reached >= level:
                    break
            return self._timing(session, call, setting, stored, float(reached))

    @contextmanager
    def _connect(self, device: str) -> Iterator[Session]:
        with self.table.server.connect() as session, session.settings(self.settings):
            session.execute(f"SET flash.device = {device}")
            session.execute(f"SET statement_timeout = '{self.context.options.timeout}s'")
            session.execute(f"SELECT flash_prewarm('{self.table.index}')")
            yield session

    def _timing(
        self, session: Session, call: str, setting: float, stored: float, reached: float | None
    ) -> Timing:
        def count() -> float:
            return session.seconds(f"SELECT count(*) FROM {call}")

        counted = self._fastest(count(), count)
        stored = self._fastest(stored, lambda: _store(session, call, setting))
        return Timing(
            setting, counted, stored, session.value("(SELECT count(*) FROM found)"), reached
        )

    def _fastest(self, first: float, again: Callable[[], float]) -> float:
        repeats = self.context.options.passes - 1 if first < LONG_SECONDS else 0
        return min([first, *(again() for _ in range(repeats))])


def _store(session: Session, call: str, setting: float) -> float:
    session.execute(f"DROP TABLE IF EXISTS found; SET flash.recall = {setting}")
    return session.seconds(f"CREATE TABLE found AS SELECT * FROM {call}")
