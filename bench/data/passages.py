"""Real passages, and phrases to search for.

The passages are the distinct paragraphs of manuals and dictionaries, and the comments of Linux.
"""

import gzip
import html
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from bench.common import Array, say
from bench.data import texts
from bench.data.store import SEED, Store

PACKAGES = (
    "dict-gcide",
    "dict-wn",
    "erlang-doc",
    "linux-doc-6.1",
    "openjdk-17-doc",
    "postgresql-doc-15",
    "python3.11-doc",
    "qtbase5-doc-html",
    "rust-doc",
    "sagemath-doc",
)
WORDS = range(10, 301)  # of a passage
PHRASE_WORDS = range(3, 10)
FILES_IN_A_TASK = 64

WORD = re.compile(r"[^\W\d_]{2,}")
BLANK_LINE = re.compile(r"\n\s*\n")
DICTIONARY_BREAK = re.compile(r"\n\s*\n|\n(?=\S)")  # only an entry's first line is not indented
NOT_PROSE = re.compile(r"<(head|script|style|pre|nav)\b.*?</\1>", re.DOTALL)
BLOCK_TAG = re.compile(r"</?(?:p|div|li|d[dt]|t[dh]|h\d|section|summary|option)\b[^>]*>")
TAG = re.compile(r"<[^>]*>")
COMMENT = re.compile(rb"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/")
SOURCE_NOTE = re.compile(r"^\s*\[[^]\n]*\]\s*$", re.MULTILINE)  # such as [1913 Webster]


def load(store: Store) -> list[str]:
    """All the passages, in a random order."""

    def make() -> list[Array]:
        found = distinct(_paragraphs(store))
        say(f"  {len(found):,} distinct passages")
        order = np.random.RandomState(SEED).permutation(len(found))
        encoded = [found[i].encode() for i in order]
        return [np.cumsum([0, *map(len, encoded)]), np.frombuffer(b"".join(encoded), np.uint8)]

    offsets, octets = store.arrays("passages.text", ["offsets", "bytes"], make)
    whole = octets.tobytes()
    return [whole[i:j].decode() for i, j in pairwise(offsets.tolist())]


def distinct(paragraphs: Iterable[str]) -> list[str]:
    """Those of a passage's length that differ in more than case, digits and punctuation."""
    first: dict[str, str] = {}
    for paragraph in paragraphs:
        words = WORD.findall(paragraph.lower())
        if len(words) in WORDS:
            first.setdefault(" ".join(words), " ".join(paragraph.split()))
    return list(first.values())


def phrases(passages: Iterable[str]) -> list[str]:
    """A run of words from each passage.  Its length and its place are uniform."""
    random, found = np.random.RandomState(SEED), []
    for words in map(WORD.findall, passages):
        length = random.randint(PHRASE_WORDS.start, PHRASE_WORDS.stop)
        start = random.randint(len(words) - length + 1)
        found.append(" ".join(words[start : start + length]))
    return found


def html_paragraphs(page: str) -> list[str]:
    blocks = BLOCK_TAG.split(NOT_PROSE.sub("<p>", page))
    return [html.unescape(TAG.sub("", block)) for block in blocks if len(block) >= 3 * WORDS.start]


def comments(source: bytes) -> list[str]:
    return [
        found[1:-1].replace(b"*", b"").decode(errors="replace") for found in COMMENT.findall(source)
    ]


def _file_paragraphs(path: Path) -> list[str]:
    if path.suffix != ".dz":
        return distinct(html_paragraphs(path.read_text("utf-8", "replace").replace("\0", "")))
    entries = gzip.decompress(path.read_bytes()).decode(errors="replace").replace("\0", "")
    return distinct(DICTIONARY_BREAK.split(SOURCE_NOTE.sub("", entries)))


def _paragraphs(store: Store) -> Iterator[str]:
    if store.texts:
        for file in texts.files(store):
            yield from BLANK_LINE.split(file.decode(errors="replace"))
        return
    with ProcessPoolExecutor() as pool:
        for name in PACKAGES:
            root = store.debian_package(name)
            paths = sorted([*root.rglob("*.html"), *root.rglob("*.dict.dz")])
            files = [path for path in paths if path.is_file() and not path.is_symlink()]
            say(f"  reading {len(files):,} files of {name}")
            yield from chain.from_iterable(
                pool.map(_file_paragraphs, files, chunksize=FILES_IN_A_TASK)
            )
    say(f"  reading {texts.LINUX_PACKAGE}")
    yield from chain.from_iterable(map(comments, texts.files(store)))
