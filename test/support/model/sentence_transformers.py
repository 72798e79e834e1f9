"""Stands in for the embedding model of docs/getting-started.md, so that its test downloads nothing.

A text's vector counts its runs of three characters, so texts that are spelled alike are near.
"""

import zlib

DIMENSIONS = 384


class SentenceTransformer:
    def __init__(self, name: str) -> None:
        self.name = name

    def encode(self, texts: list[str]) -> list[list[float]]:
        return [count_trigrams(text.lower()) for text in texts]


def count_trigrams(text: str) -> list[float]:
    vector = [0.0] * DIMENSIONS
    for start in range(len(text) - 2):
        vector[zlib.crc32(text[start : start + 3].encode()) % DIMENSIONS] += 1
    return vector
