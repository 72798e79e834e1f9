"""What the parts of the suite for whole tables have in common."""

from contextlib import AbstractContextManager
from dataclasses import asdict, replace

from bench import recall
from bench.common import Array, K
from bench.context import DEVICES, Context, on_gpu
from bench.data.sparse import SparseSet
from bench.data.vectors import DenseSet
from bench.recall import Answered
from bench.report import Figure, Section, Target, faster
from bench.statements import Timing

RECALL = 0.95
FROM_DEFAULT = (0.95, 0.98, 0.99, 0.999)  # values of flash.recall, tried in turn
FROM_BELOW = (0.8, 0.9, *FROM_DEFAULT)
FROM_LOWEST = (0.1, 0.3, 0.5, 0.7, *FROM_BELOW)


class Parts:
    """A subclass has a method for each of its parts, which adds rows to `section`."""

    section: Section

    def __init__(self, context: Context) -> None:
        self.context, self.options = context, context.options

    def set_up(self, part: str) -> None:
        """Load what a part needs, if it is one of this class's and that can be done beforehand."""

    def attempt(self, measure: str) -> AbstractContextManager[None]:
        return self.context.attempt(self.section.name, measure)

    def compare(
        self,
        measure: str,
        device: str,
        times: float | None,
        timing: Timing,
        peer: Figure | None,
        level: float = 0,
    ) -> None:
        self.judge(measure, device, faster(times), timing, peer, level)

    def judge(
        self,
        measure: str,
        device: str,
        target: Target,
        timing: Timing,
        peer: Figure | None,
        level: float,
    ) -> None:
        """Add both statements' times.  Below the recall `level`, no speed meets the target."""
        measure = f"{measure}, on {DEVICES[device]}"
        self.section.raw[measure] = asdict(timing)
        notes = [f"`flash.recall` {timing.setting}", f"{timing.rows:,} rows"]
        target = on_gpu(device, target)
        if timing.recall is not None:
            notes.insert(0, f"recall {timing.recall:.4f}")
            if target.holds and timing.recall < level:
                target = target.missed(f"at recall {level:.4g}")
        self.section.judge(
            measure, target, Figure(timing.count_seconds, "s", ", ".join(notes)), peer
        )
        stored = Figure(timing.store_seconds, "s")
        brief = replace(peer, label="") if peer else None
        self.section.judge("the same, by CREATE TABLE AS", faster(None), stored, brief)


def graph_call(index: str, exact: str) -> str:
    return f"flash_knn_graph('{index}', {K}, exact => {exact})"


def graph_recall(known: Answered, ids: Array) -> float:
    """For a peer, whose lists may hold the row itself."""
    lists = ids[: len(known.truth)].tolist()
    others = [[i for i in found if i != row] for row, found in enumerate(lists)]
    return float(recall.recalls(known, others).mean())


def about(data: DenseSet | SparseSet, sample: int) -> str:
    return (
        f"`{data.name}`: {len(data.base):,} rows, by {data.metric} distance, k = {K}."
        f" Recall is against an exact search for {sample:,} of the queries."
    )
