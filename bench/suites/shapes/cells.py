"""The statements that are measured.  Each, with its queries and right answers, is one cell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache, cached_property, partial

import numpy as np

from bench.common import Array, BenchError, K
from bench.suites.shapes.metadata import ABSENT_VALUE, ATTRIBUTES, SHARES, Metadata, value_of
from bench.suites.shapes.truth import Truth, least_by_group, radii_of

# {a} is tenant or topic, and {value} its value.  Those rows' ranks go from {first} to {last}.
MAIN_FILTERS = {
    "jsonb-gin": """meta @> '{{"{a}": "{value}"}}'""",
    "btree": "{a} = {value}",
    "jsonb-text": "meta->>'{a}' = '{value}'",
    "filter-column": "{a}_price BETWEEN {first}e-2 AND {last}e-2",
}
OTHER_FILTERS = {
    "json-text": "plain_meta->>'{a}' = '{value}'",
    "array": "tags && ARRAY['{a}{value}']",
    "range": "{a}_period && int4range({first}, {last}, '[]')",
    "like": "content LIKE '%{a}{value}%'",
    "full-text": "fts @@ websearch_to_tsquery('english', '{a}{value}')",
    "subquery": "id IN (SELECT item FROM grants WHERE account = '{a}{value}')",
    "policy": "true",
}
OTHER_PLACES = (("random", 0.01), ("random", 0.5), ("far", 0.001), ("far", 0.1))
EMPTY_FILTERS = ("jsonb-text", "like")
FILTER_COLUMNS = ("tenant_price", "topic_price")

FEW_MATCHES = 3
JOINED_QUERIES = 4
HYBRID_ROWS = 20  # from each of the two searches

# {query} is the vector as a quoted literal, {numbers} its elements, and {id} its row in `queries`.
DISTANCE = "embedding <=> {query}"
NEAREST = f"ORDER BY distance LIMIT {K}"
SELECT = f"SELECT id, content, {DISTANCE} AS distance FROM items"
TOP_K = {
    "top-10": f"{SELECT} {NEAREST}",
    "similarity": (
        f"SELECT id, content, 1 - ({DISTANCE}) AS score FROM items ORDER BY score DESC LIMIT {K}"
    ),
    "distinct": f"SELECT DISTINCT id, content, {DISTANCE} AS distance FROM items {NEAREST}",
    "query-by-join": (
        "SELECT i.id, i.content, i.embedding <=> q.embedding AS distance"
        f" FROM queries q, items i WHERE q.id = {{id}} {NEAREST}"
    ),
    "query-by-subquery": (
        "SELECT id, content, embedding <=> (SELECT embedding FROM queries WHERE id = {id})"
        f" AS distance FROM items {NEAREST}"
    ),
}
ARRAY_LITERAL = (
    f"SELECT id, content, embedding <=> ARRAY[{{numbers}}] AS distance FROM items {NEAREST}"
)
MATCH_DOCUMENTS = f"SELECT * FROM match_documents({{query}}, 1 - {{radius}}, {K})"
MATCH_ROWS = f"SELECT id, content FROM match_rows({{query}}, 1 - {{radius}}, {K})"
MATCH_ROWS_BODY = f"SELECT * FROM items WHERE {DISTANCE} < {{radius}} ORDER BY {DISTANCE} LIMIT {K}"
THRESHOLD = f"SELECT id, content FROM items WHERE {DISTANCE} < {{radius}}"
THRESHOLD_JOIN = (
    "SELECT i.id, q.id FROM queries q JOIN items i ON i.embedding <=> q.embedding < {radius}"
    " WHERE q.id IN ({joined})"
)
BEST_CHUNKS = f"SELECT doc, min({DISTANCE}) AS distance FROM items GROUP BY doc {NEAREST}"
HYBRID = f"""WITH by_meaning AS (
    SELECT id, {{ranking}} LIMIT {HYBRID_ROWS}
), by_words AS (
    SELECT id, rank() OVER (ORDER BY ts_rank_cd(fts, words) DESC) AS place
    FROM items, plainto_tsquery('english', 'w{{id}}') words
    WHERE fts @@ words ORDER BY ts_rank_cd(fts, words) DESC LIMIT {HYBRID_ROWS}
)
SELECT m.id, w.id, coalesce(1.0 / (60 + m.place), 0) + coalesce(1.0 / (60 + w.place), 0) AS score
FROM by_meaning m FULL JOIN by_words w ON m.id = w.id ORDER BY score DESC"""
RANKINGS = {
    "rank": f"rank() OVER (ORDER BY {DISTANCE}) AS place FROM items ORDER BY {DISTANCE}",
    "row-number": f"row_number() OVER (ORDER BY {DISTANCE}) AS place FROM items ORDER BY place",
}


@dataclass(frozen=True)
class Cell:
    """A statement whose first column is an id, or is NULL in a row that is not scored."""

    kind: str
    template: str
    queries: Array
    find_truth: Callable[[], Truth]
    place: tuple[str, float] | None = None  # the filter's placement and share
    condition: str = ""  # stands for {condition}
    settings: Mapping[str, object] = field(default_factory=dict)  # that the application makes
    filter_columns: tuple[str, ...] = ()  # of the flash index
    body: str | None = None  # stands for a function that EXPLAIN does not look into
    peer_template: str | None = None  # if the peer has another
    matches_nothing: bool = False

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.place[0]}/{percent(self.place[1])}" if self.place else self.kind

    @cached_property
    def truth(self) -> Truth:
        return self.find_truth()

    @cached_property
    def statements(self) -> list[str]:
        return [self._filled(self.template, query) for query in range(len(self.queries))]

    @cached_property
    def explained(self) -> str:
        return self._filled(self.body or self.template, 0)

    @cached_property
    def for_peer(self) -> "Cell":
        return replace(self, template=self.peer_template) if self.peer_template else self

    def _filled(self, template: str, query: int) -> str:
        numbers = ",".join(map(str, self.queries[query]))
        return template.format(
            query=f"'[{numbers}]'",
            numbers=numbers,
            id=query,
            joined=", ".join(map(str, _joined(query, len(self.queries)))),
            radius=None if self.truth.radii is None else float(self.truth.radii[query]),
            condition=self.condition,
        )


def percent(share: float) -> str:
    return f"{100 * share:g}%"


def all_cells(metadata: Metadata) -> list[Cell]:
    """Those that need filter columns come last, so that flash's index is built only twice."""
    cells = [*_filtered(metadata), *_unfiltered(metadata)]
    return sorted(cells, key=lambda cell: cell.filter_columns)


def chosen(cells: Sequence[Cell], patterns: Sequence[str]) -> list[Cell]:
    """A pattern has a shell's wildcards, and matches any run of the parts of a name."""

    def matches(cell: Cell, pattern: str) -> bool:
        return fnmatchcase(f"/{cell.name}/", f"*/{pattern.strip('/ ').lower()}/*")

    for pattern in patterns:
        if not any(matches(cell, pattern) for cell in cells):
            kinds = ", ".join(dict.fromkeys(cell.kind for cell in cells))
            raise BenchError(
                f'"{pattern}" matches no cell, such as btree/far/1%; there are {kinds}'
            )
    return [cell for cell in cells if any(matches(cell, pattern) for pattern in patterns)]


def _filtered(metadata: Metadata) -> Iterator[Cell]:
    conditions = MAIN_FILTERS | OTHER_FILTERS

    @cache
    def truth(placement: str, value: int) -> Truth:
        return Truth(metadata.distances(placement), kept=metadata.values(placement) == value)

    def cell(kind: str, placement: str, value: int, ranks: range) -> Cell:
        a = ATTRIBUTES[placement]
        return Cell(
            kind,
            f"{SELECT} WHERE {{condition}} {NEAREST}",
            metadata.queries(placement),
            partial(truth, placement, value),
            condition=conditions[kind].format(
                a=a, value=value, first=ranks.start, last=ranks.stop - 1
            ),
            settings={"app.account": value, "role": f"{a}_reader"} if kind == "policy" else {},
            filter_columns=FILTER_COLUMNS if kind == "filter-column" else (),
        )

    every_place = [(placement, share) for placement in ATTRIBUTES for share in SHARES]
    for kind in conditions:
        for placement, share in every_place if kind in MAIN_FILTERS else OTHER_PLACES:
            filtered = cell(kind, placement, value_of(share), metadata.ranks[share])
            yield replace(filtered, place=(placement, share))
    for kind in EMPTY_FILTERS:
        empty = cell(kind, "random", ABSENT_VALUE, range(0))
        scan = "SELECT id FROM items WHERE {condition}"
        yield replace(empty, kind=f"nothing/{kind}", peer_template=scan, matches_nothing=True)


def _unfiltered(metadata: Metadata) -> Iterator[Cell]:
    distances, queries = metadata.distances("random"), metadata.queries("random")
    radii = cache(partial(radii_of, distances))

    def matches(among: Array, within: Array) -> Truth:
        return Truth(among, radii=within, limit=None, ordered=False)

    def join() -> Truth:
        """The threshold is the least of the joined queries', since they have to share one."""
        groups = [_joined(query, len(queries)) for query in range(len(queries))]
        nearest = np.array([distances[group].min(axis=0) for group in groups])
        return matches(nearest, radii(K)[np.array(groups)].min(axis=1))

    def cell(kind: str, template: str, truth: Callable[[], Truth]) -> Cell:
        return Cell(kind, template, queries, truth)

    nearest = cache(lambda: Truth(distances))
    few = cache(lambda: Truth(distances, radii=radii(FEW_MATCHES)))
    fused = cache(lambda: Truth(distances, limit=HYBRID_ROWS, ordered=False))
    for kind, template in TOP_K.items():
        yield cell(kind, template, nearest)

    # pgvector by itself has no operator for a vector and an array.
    cast = ARRAY_LITERAL.replace("]", "]::vector")
    yield replace(cell("array-literal", ARRAY_LITERAL, nearest), peer_template=cast)
    yield cell("match-documents/inlined", MATCH_DOCUMENTS, few)
    yield replace(cell("match-documents/called", MATCH_ROWS, few), body=MATCH_ROWS_BODY)
    yield cell("threshold", THRESHOLD, lambda: matches(distances, radii(K)))
    yield cell("threshold-join", THRESHOLD_JOIN, join)
    yield cell(
        "group-by", BEST_CHUNKS, lambda: Truth(least_by_group(distances, metadata.documents))
    )
    for name, ranking in RANKINGS.items():
        yield cell(f"hybrid/{name}", HYBRID.replace("{ranking}", ranking), fused)


def _joined(query: int, count: int) -> list[int]:
    return [(query + step) % count for step in range(JOINED_QUERIES)]
