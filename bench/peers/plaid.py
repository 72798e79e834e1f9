"""fast-plaid in this process, asked one query at a time on all the cores."""

import tempfile
from functools import partial
from importlib.metadata import version
from itertools import product

import numpy as np

from bench import recall
from bench.common import K, library, say
from bench.data.tokens import TokenSet
from bench.peers.timing import time_calls
from bench.recall import Point

# Its defaults are 8 and 4,096.
PROBES = (1, 2, 8)
FULL_SCORES = (256, 1024, 4096)


def curve(data: TokenSet, cores: int, queries: int) -> tuple[str, list[Point]]:
    """The library with its version, and the points that no faster one equals in recall.

    The index has the default options.  It is built on the GPU if PyTorch may use one.
    """
    torch, plaid = library("torch"), library("fast_plaid.search").FastPlaid
    torch.set_num_threads(cores)
    rows = torch.from_numpy(np.array(data.vectors)).split(np.diff(data.starts).tolist())
    asked = torch.from_numpy(np.array(data.queries[:queries], np.float32)).split(1)
    points = []
    with tempfile.TemporaryDirectory() as folder:
        plaid(folder, device=data.store.torch_device or "cpu").create(list(rows))
        index = plaid(folder, device="cpu")
        for probes, scores in product(PROBES, FULL_SCORES):
            settings = {"n_ivf_probe": probes, "n_full_scores": scores, "show_progress": False}
            calls = [partial(index.search, query, K, **settings) for query in asked]
            results, micros = time_calls(calls, 1)
            found = [[row for row, _ in result[0]] for result in results]
            points.append(point := Point.of(scores, recall.recalls(data, found), micros))
            say(f"  {probes} probes, {scores} scores: {point.recall:.4f}, {point.micros:,.0f} µs")
    return f"fast-plaid {version('fast-plaid')}", recall.frontier(points)
