"""Run the recipe for topics on WordNet's glosses, and draw its picture."""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from bench.common import Array, Vectors
from bench.context import Context, Work
from bench.data import sentences
from bench.session import Session, literal

ROWS = 20_000
RECIPES = Path(__file__).parents[2] / "docs/recipes.md"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--to", type=Path, required=True, metavar="FILE", help="PNG or SVG")


def set_up(context: Context) -> list[Work]:
    return []


def run(context: Context) -> None:
    lines = sentences.distinct(sentences.glosses(context.store), context.options.rows or ROWS)
    vectors = sentences.embed(lines, context.store.model)
    with context.cluster("topics", vectors.nbytes, ["flash"]) as (_, session):
        session.execute(_sql_under("# Recipes"))
        _insert(session, lines, vectors)
        session.execute(_sql_under("## Topics"))
        session.execute("CREATE TABLE listed AS EXECUTE topics")
        topics = session.rows("SELECT * FROM listed ORDER BY size DESC")
        of_rows = session.value("ARRAY(SELECT topic FROM doc_topics ORDER BY id)")
    _draw(vectors, np.array(of_rows), topics).savefig(context.options.to, dpi=100)


def _sql_under(heading: str) -> str:
    """The first block of SQL after a heading of the recipes."""
    section = RECIPES.read_text().partition(f"{heading}\n")[2]
    return str(re.findall(r"```sql\n(.*?)```", section, re.DOTALL)[0])


def _insert(session: Session, lines: list[str], vectors: Vectors) -> None:
    for i, (line, vector) in enumerate(zip(lines, vectors.tolist(), strict=True)):
        values = f"{i}, {literal(line)}, flash_dense('{vector}')"
        session.execute(f"INSERT INTO docs (id, body, embedding) VALUES ({values})")


def _draw(vectors: Vectors, of_rows: Array, topics: list[dict[str, Any]]) -> Figure:
    """The rows are projected on the plane in which the topics' means differ most."""
    means = np.array([vectors[of_rows == topic["topic"]].mean(axis=0) for topic in topics])
    plane = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][:2].T
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    axes = figure.subplots()
    for place, topic in enumerate(topics):
        label = f"{', '.join(topic['words'])} ({topic['size']:,})"
        x, y = (vectors[of_rows == topic["topic"]] @ plane).T
        axes.scatter(x, y, s=2, linewidths=0, color=colormaps["tab10"](place), label=label)
    axes.set_axis_off()
    figure.legend(loc="outside right center", frameon=False, markerscale=6, title="Topic (rows)")
    return figure
