"""The data set tokens: ColBERTv2's vectors for each token of real passages and of phrases."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from string import punctuation

import numpy as np

from bench.common import Array, BenchError, library, say
from bench.data import exact, passages
from bench.data.store import QUERIES, Store

MODEL = "colbert-ir/colbertv2.0"
ROWS = 100_000
TILE_ROWS = 100
TOKENS_IN_A_BATCH = {"cuda": 1 << 16, "cpu": 1 << 11}

# As the model was trained (Santhanam, Khattab, Saad-Falcon, Potts and Zaharia, NAACL 2022).
PASSAGE_TOKENS = 180
QUERY_TOKENS = 32
PASSAGE_MARKER = "[unused1]"
QUERY_MARKER = "[unused0]"


@dataclass(frozen=True)
class TokenSet:
    """Row i has the vectors from starts[i] up to starts[i + 1], in half precision."""

    starts: Array
    vectors: Array
    queries: Array  # [query][token][dimension]
    store: Store

    def __len__(self) -> int:
        return len(self.starts) - 1

    def rows(self, first: int, end: int) -> Iterator[Array]:
        return (self.vectors[i:j] for i, j in pairwise(self.starts[first : end + 1]))

    def distances(self, query: int, ids: Array) -> Array:
        asked = self.queries[query].astype(np.float64).T
        products = (row @ asked for i in ids for row in self.rows(i, i + 1))
        return np.array([-product.max(axis=0).sum() for product in products])

    @cached_property
    def truth(self) -> Array:
        """The ids of each query's K nearest rows."""
        stem = f"tokens-{len(self)}-{len(self.queries)}"
        return self.store.arrays(stem, ["truth"], lambda: [exact.smallest(self._tiles())])[0]

    def _tiles(self) -> Iterator[Array]:
        torch, device = library("torch"), self.store.torch_device or "cpu"
        asked = torch.tensor(self.queries, device=device).double().flatten(0, 1)
        for first in range(0, len(self), TILE_ROWS):
            starts = self.starts[first : first + TILE_ROWS + 1]
            vectors = torch.tensor(self.vectors[starts[0] : starts[-1]], device=device).double()
            lengths = torch.tensor(np.diff(starts), device=device)
            best = torch.segment_reduce(vectors @ asked.T, "max", lengths=lengths)
            yield -best.unflatten(1, (len(self.queries), -1)).sum(dim=2).T.cpu().numpy()


class Encoder:
    """BERT, and a projection of each token's last state to a unit vector."""

    def __init__(self, name: str) -> None:
        self.torch = torch = library("torch")
        transformers = library("transformers")
        folder = (
            name
            if Path(name).is_dir()
            else library("huggingface_hub").snapshot_download(
                name, allow_patterns=["*.json", "*.txt", "*.safetensors"]
            )
        )
        self.device, dtype = (
            ("cuda", torch.half) if torch.cuda.is_available() else ("cpu", torch.float)
        )
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        self.model = transformers.BertModel.from_pretrained(folder, attn_implementation="eager")
        self.model.to(self.device, dtype).eval()
        with library("safetensors").safe_open(Path(folder, "model.safetensors"), "pt") as weights:
            self.projection = weights.get_tensor("linear.weight").to(self.device, dtype)

    def _marked(self, texts: Sequence[str], marker: str, most: int) -> list[list[int]]:
        encoded = self.tokenizer(list(texts), truncation=True, max_length=most - 1)["input_ids"]
        mark = self.tokenizer.convert_tokens_to_ids(marker)
        return [[ids[0], mark, *ids[1:]] for ids in encoded]

    def _vectors(self, ids: Array, attended: Array) -> Array:
        torch = self.torch
        with torch.inference_mode():
            given = (torch.from_numpy(array).to(self.device) for array in (ids, attended))
            projected = self.model(*given).last_hidden_state @ self.projection.T
            return np.asarray(torch.nn.functional.normalize(projected.float(), dim=2).half().cpu())

    def queries(self, texts: Sequence[str]) -> Array:
        """Short queries are filled up with masks, which have vectors but are not attended to."""
        ids = np.full((len(texts), QUERY_TOKENS), self.tokenizer.mask_token_id)
        for row, own in zip(ids, self._marked(texts, QUERY_MARKER, QUERY_TOKENS), strict=True):
            row[: len(own)] = own
        return self._vectors(ids, ids != self.tokenizer.mask_token_id)

    def passages(self, texts: Sequence[str]) -> list[Array]:
        """Punctuation has no vectors.  The passages of a batch have one length."""
        marked = self._marked(texts, PASSAGE_MARKER, PASSAGE_TOKENS)
        skipped = self.tokenizer.convert_tokens_to_ids(list(punctuation))
        by_length: dict[int, list[int]] = defaultdict(list)
        for row, own in enumerate(marked):
            by_length[len(own)].append(row)

        found: dict[int, Array] = {}
        for length, rows in by_length.items():
            step = TOKENS_IN_A_BATCH[self.device] // length
            for batch in (rows[i : i + step] for i in range(0, len(rows), step)):
                ids = np.array([marked[row] for row in batch])
                vectors, kept = self._vectors(ids, np.ones_like(ids)), ~np.isin(ids, skipped)
                found.update((row, vectors[i][kept[i]]) for i, row in enumerate(batch))
        return [found[row] for row in range(len(texts))]


def load(store: Store, rows: int = ROWS, queries: int = QUERIES, model: str = MODEL) -> TokenSet:
    """The queries are phrases from the first passages."""

    def make() -> list[Array]:
        texts = passages.load(store)[:rows]
        if len(texts) < max(rows, queries):
            raise BenchError(f"there are only {len(texts):,} passages")
        say(f"embedding {rows:,} passages")
        encoder = Encoder(model)
        found = encoder.passages(texts)
        asked = encoder.queries(passages.phrases(texts[:queries]))
        return [np.cumsum([0, *map(len, found)]), np.concatenate(found), asked]

    parts = ["starts", "vectors", "queries"]
    starts, vectors, asked = store.arrays(f"tokens-{rows}-{queries}", parts, make)
    return TokenSet(starts, vectors, asked, store)
