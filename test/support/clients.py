"""What the tests of clients share: a database, seeded rows, and comparisons with an exact scan.

A test opens its client once for each of three roles, whose settings make the planner behave in
different ways.  auto_explain writes the plan of every statement that they send to the server's
log.  The environment names the server, and FLASH_SERVER_LOG names its log.
"""

import ast
import asyncio
import inspect
import json
import os
import re
import unittest
from pathlib import Path

import numpy as np
import psycopg

DATABASE = "flash_clients"
DIMENSIONS = 32
K = 10
PAGE = Path(__file__).parents[2] / "docs/clients.md"
DISTANCE = re.compile("<[-=#]>|flash_within")

DEFAULT, GENERIC, EXACT = "flash_default", "flash_generic", "flash_exact"
LOG_PLANS = {
    "session_preload_libraries": "auto_explain",
    "auto_explain.log_min_duration": "0",
    "auto_explain.log_nested_statements": "on",
    "auto_explain.log_format": "json",
}
ROLES = {
    DEFAULT: {},
    GENERIC: {"plan_cache_mode": "force_generic_plan"},
    EXACT: {"enable_indexscan": "off", "enable_bitmapscan": "off", "jit": "off"},
}

# psycopg prepares a statement after five executions, and PostgreSQL considers a generic plan after
# five more.  Twelve queries pass both points.
random = np.random.default_rng(1)
centres = random.normal(size=(30, DIMENSIONS))
points = (np.tile(centres, (100, 1)) + 0.4 * random.normal(size=(3000, DIMENSIONS))).astype("f4")
ROWS, QUERIES = points[12:].tolist(), points[:12].tolist()

# About one row in a thousand is within this cosine distance of a query.
RADIUS = 0.08

TEXTS = [f"passage {number} about word{number % 97}" for number in range(len(ROWS))]
METADATA = [
    {
        "number": number,
        "lang": ("en", "de", "en", "fr", "en", "es", "it")[number % 7],
        "year": 2000 + number % 23,
        "price": number % 101 / 2,
        "tags": [f"a{number % 11}", f"b{number % 13}"],
    }
    for number in range(len(ROWS))
]

# Asynchronous connections belong to the loop that opened them.
wait_for = asyncio.new_event_loop().run_until_complete


def words_of(query):
    """The text that stands for a query.  One row in 97 has this word."""
    return f"word{QUERIES.index(query)}"


def connect(database=DATABASE, **options):
    return psycopg.connect(dbname=database, autocommit=True, **options)


def execute(*statements, database=DATABASE):
    """Returns the first column of the last statement's rows."""
    with connect(database) as connection:
        cursors = [connection.execute(statement) for statement in statements]
        return cursors[-1].description and [row[0] for row in cursors[-1]]


def url(driver, role="postgres"):
    """For SQLAlchemy."""
    return f"postgresql+{driver}://{role}@/{DATABASE}"


def create_database(extensions=True):
    """Creates the database and the roles, until the module's tests have ended."""
    unittest.addModuleCleanup(
        execute,
        f"DROP DATABASE {DATABASE} WITH (FORCE)",
        f"DROP ROLE {', '.join(ROLES)}",
        database="postgres",
    )
    statements = [
        f"CREATE DATABASE {DATABASE}",
        f"ALTER DATABASE {DATABASE} SET flash.device = cpu",
    ]
    for role, settings in ROLES.items():
        statements.append(f"CREATE ROLE {role} LOGIN IN ROLE postgres")
        for name, value in (LOG_PLANS | settings).items():
            statements.append(f"ALTER ROLE {role} SET {name} = '{value}'")
    execute(*statements, database="postgres")
    if extensions:
        execute("CREATE EXTENSION flash_pgvector CASCADE")


def create_items():
    """A table with all of the rows."""
    columns = f"id int PRIMARY KEY, body text, meta jsonb, embedding vector({DIMENSIONS})"
    execute(f"CREATE TABLE items ({columns})")
    with connect() as connection, connection.cursor().copy("COPY items FROM STDIN") as copy:
        for number, row in enumerate(ROWS):
            copy.write_row([number, TEXTS[number], json.dumps(METADATA[number]), str(row)])
    execute("ANALYZE items")


def examples(heading):
    """The language and the code of each example under a heading of docs/clients.md."""
    section = re.search(rf"(?ms)^##+ {heading}\n(.*?)(?=^##|\Z)", PAGE.read_text())
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", section[1])


def follow(heading, **variables):
    """Runs the examples under a heading, and returns their variables."""
    for language, text in examples(heading):
        if language == "sql":
            execute(*re.split(r";\n(?=.)", text))
        else:
            code = compile(text, f"<{heading}>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            finish(eval(code, variables))
    return variables


def finish(result):
    return wait_for(result) if inspect.isawaitable(result) else result


def observe(search, client):
    """Returns the rows that each query finds, and the plans of the statements with a distance."""
    with open(os.environ["FLASH_SERVER_LOG"]) as log:
        log.seek(0, os.SEEK_END)
        found = [list(finish(search(client, query))) for query in QUERIES]
        entries = re.findall(r" ms  plan:\n((?:\t.*\n)+)", log.read())
    return found, [json.loads(entry) for entry in filter(DISTANCE.search, entries)]


def nodes_of(node):
    yield node
    for child in node.get("Plans", []):
        yield from nodes_of(child)


def scans_of(plans, index):
    nodes = (node for plan in plans for node in nodes_of(plan["Plan"]))
    return [node for node in nodes if node.get("Index Name") == index]


def outline(plan):
    """A statement and the nodes of its plan, for the message of a failure."""
    keys = ("Node Type", "Custom Plan Provider", "Index Name", "Exact", "Filter")
    lines = [plan["Query Text"]]
    lines += [" ".join(str(n[key]) for key in keys if key in n) for n in nodes_of(plan["Plan"])]
    return re.sub(r"\[[-\d.,e ]{50,}\]", "[...]", "\n  ".join(["", *lines]))


def recall(found, exact):
    hits = sum(len(set(a) & set(b)) for a, b in zip(found, exact, strict=True))
    return hits / sum(map(len, exact))


class ClientTest(unittest.TestCase):
    """A subclass names its index, and opens its client in open(role, **options)."""

    index = None

    def clients(self, **options):
        return {role: self.open(role, **options) for role in ROLES}

    def check(self, search, clients, *, index=None, rows=K, exact=False):
        """Compares what search(client, query) finds through the index with a scan of the table.

        "rows" is the number that every query must find, or None if that varies.  "exact" says
        that the search may miss nothing.  Returns the scans of the index under the default role.
        """
        index = index or self.index
        expected, plans = observe(search, clients[EXACT])
        self.assertEqual(scans_of(plans, index), [])
        self.assertTrue(any(expected))

        for role in (GENERIC, DEFAULT):
            found, plans = observe(search, clients[role])
            scans = scans_of(plans, index)
            context = f"as {role}:" + "".join(sorted(set(map(outline, plans))))
            self.assertEqual(len(scans), len(QUERIES), context)
            self.assertEqual({scan.get("Exact", True) for scan in scans}, {exact}, context)
            self.assertGreaterEqual(recall(found, expected), 1 if exact else 0.95, context)
            for given, wanted in zip(found, expected, strict=True):
                self.check_rows(given, wanted, rows)
        return scans

    def check_rows(self, given, wanted, rows):
        self.assertEqual([n for n in given if n in wanted], [n for n in wanted if n in given])
        if rows is None:
            self.assertLessEqual(len(given), len(wanted))
        else:
            self.assertEqual(len(set(given)), rows)
