"""Stands in for the model of docs/multivector.md, so that its test downloads nothing.

Each word has a unit vector of signs, from its checksum.
"""

import re
import zlib
from types import SimpleNamespace

DIMENSIONS = 32


class ColBERT:
    def __init__(self, name: str) -> None:
        self.name = name

    def encode(self, texts: list[str], is_query: bool) -> list[list[list[float]]]:
        return [[signs(word) for word in re.findall(r"\w+|^", text.lower())] for text in texts]


def signs(word: str) -> list[float]:
    checksum = zlib.crc32(word.encode())
    return [((checksum >> bit & 1) * 2 - 1) / DIMENSIONS**0.5 for bit in range(DIMENSIONS)]


models = SimpleNamespace(ColBERT=ColBERT)
