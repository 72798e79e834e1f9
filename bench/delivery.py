"""Judges the recall that each value of flash.recall delivers."""

from bench import recall
from bench.context import Context
from bench.recall import Answered
from bench.report import Figure, Section, at_least
from bench.table import FORCE_INDEX, OPERATORS, Table

LEVELS = (0.9, 0.95, 0.99)
HELD_OUT = "held-out rows"


def judge(context: Context, section: Section, table: Table, known: Answered, origin: str) -> None:
    """Ask the table's queries, which are from `origin`, at each level."""
    for level in LEVELS:
        settings = {**FORCE_INDEX, "flash.recall": level}
        recalls = recall.recalls(known, table.answers(settings, context.cores))
        label = f"worst tenth {recall.worst_tenth(recalls):.3f}"
        figure = Figure(round(float(recalls.mean()), 6), label=label)
        measure = f"recall@10 at `flash.recall` {level}, by `{OPERATORS[table.metric]}`, {origin}"
        section.judge(measure, at_least(level), figure, None)
