"""The data sets sentences and wide: embeddings of WordNet's glosses, or of lines of text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bench.common import BenchError, Vectors, library, say
from bench.data import texts
from bench.data.store import SEED, Store

ROWS = {"sentences": 1_000_000, "wide": 500_000}
LAYERS = {"sentences": 1, "wide": 4}
LEAST_WORDS = 3
LENGTHS = range(24, 257)  # in characters
MOST_TOKENS = 128
TOKENISED_TOGETHER = 100_000
TOKENS_IN_A_BATCH = {"cuda": 1 << 17, "cpu": 1 << 12}


def load(store: Store, name: str, count: int) -> Vectors:
    """So many vectors of unit length in a random order, or as many as the text gives."""

    def make() -> list[Vectors]:
        text = lines_of(texts.shuffled_files(store)) if store.texts else glosses(store)
        lines = distinct(text, count)
        if not lines:
            raise BenchError(f"{store.texts} holds no line of {LEAST_WORDS} words")
        say(f"embedding {len(lines):,} lines")
        order = np.random.RandomState(SEED).permutation(len(lines))
        return [embed([lines[i] for i in order], store.model, LAYERS[name])]

    return store.arrays(f"{name}-{count}", ["vectors"], make)[0]


def distinct(lines: Iterable[str], count: int) -> list[str]:
    """The first lines of a sentence's length that differ in more than case and white space."""
    seen: dict[str, None] = {}
    for line in lines:
        words = line.lower().split()
        if len(words) >= LEAST_WORDS and len(sentence := " ".join(words)) in LENGTHS:
            seen[sentence] = None
            if len(seen) == count:
                break
    return list(seen)


def lines_of(files: Iterable[bytes]) -> Iterator[str]:
    for file in files:
        yield from file.decode(errors="replace").splitlines()


def glosses(store: Store) -> Iterator[str]:
    """Definitions and examples.  They follow a bar, and semicolons part them."""
    folder = store.debian_package("wordnet-base") / "usr/share/wordnet"
    entries = [
        line for path in sorted(folder.glob("data.*")) for line in path.read_text().splitlines()
    ]
    for i in np.random.RandomState(SEED).permutation(len(entries)):
        yield from (part.strip(' "') for part in entries[i].partition(" | ")[2].split(";"))


def embed(lines: Sequence[str], name: str, layers: int = 1) -> Vectors:
    """The means of the last layers, end to end.

    The lines of a batch have one length, so none is padded.
    """
    torch, transformers = library("torch"), library("transformers")
    device, dtype = ("cuda", torch.half) if torch.cuda.is_available() else ("cpu", torch.float)
    # Fused attention may be compiled anew for each length.
    model = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    model.to(device, dtype).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(MOST_TOKENS)

    by_length: dict[int, list[int]] = defaultdict(list)
    tokens = []
    for start in range(0, len(lines), TOKENISED_TOGETHER):
        encodings = tokenizer.encode_batch_fast(lines[start : start + TOKENISED_TOGETHER])
        for row, encoding in enumerate(encodings, start):
            tokens.append(np.array(encoding.ids))
            by_length[len(encoding)].append(row)

    with torch.inference_mode():
        vectors = torch.empty(len(lines), layers * model.config.hidden_size, device=device)
        for length, rows in by_length.items():
            step = TOKENS_IN_A_BATCH[device] // length
            for batch in (rows[i : i + step] for i in range(0, len(rows), step)):
                ids = torch.from_numpy(np.array([tokens[row] for row in batch])).to(device)
                states = model(input_ids=ids, output_hidden_states=True).hidden_states[-layers:]
                means = torch.cat([state.float().mean(dim=1) for state in states], dim=1)
                vectors[torch.tensor(batch, device=device)] = torch.nn.functional.normalize(means)
        return np.asarray(vectors.cpu().numpy())
