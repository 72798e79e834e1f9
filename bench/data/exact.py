"""Exact distances and nearest neighbours of dense vectors, in double precision."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.spatial.distance import cdist  # type: ignore[import-untyped]

from bench.common import Array, K, Vectors, library

METRICS = ("l2", "cosine", "ip", "l1", "hamming")  # the last is between the signs
TILE_ROWS = 8192
TORCH_TILE_ROWS = 131_072


def distances(rows: Vectors, query: Vectors, metric: str) -> Array:
    """The value of the metric's SQL operator, for each row."""
    if metric == "l2":
        return np.asarray(np.linalg.norm(rows.astype(np.float64) - query, axis=1))
    return np.asarray(_ranks(rows, query[np.newaxis], metric)[0])


def nearest(
    base: Vectors, queries: Vectors, metric: str, k: int = K, torch_device: str | None = None
) -> Array:
    """The ids of each query's k nearest rows, nearest first."""
    if torch_device:
        ids = _nearest_by_torch(base, queries, metric, k, torch_device)
        library("torch").cuda.empty_cache()  # flash may need the device's memory
        return ids
    return smallest(tiles(base, queries, metric), k)


def tiles(base: Vectors, queries: Vectors, metric: str) -> Iterator[Array]:
    """Queries × rows, a few rows at a time: values that are in the order of the distances."""
    for start in range(0, len(base), TILE_ROWS):
        yield _ranks(base[start : start + TILE_ROWS], queries, metric)


def smallest(tiles: Iterable[Array], k: int = K) -> Array:
    """The columns of each row's k least values, in a matrix that arrives in tiles of columns."""
    columns, values, start = [], [], 0
    for tile in tiles:
        keep = min(k, tile.shape[1])
        best = np.argpartition(tile, keep - 1, axis=1)[:, :keep]
        columns.append(best + start)
        values.append(np.take_along_axis(tile, best, axis=1))
        start += tile.shape[1]
    order = np.argsort(np.hstack(values), axis=1, kind="stable")[:, :k]
    return np.take_along_axis(np.hstack(columns), order, axis=1)


def _nearest_by_torch(base: Vectors, queries: Vectors, metric: str, k: int, device: str) -> Array:
    torch = library("torch")
    q = torch.tensor(queries, device=device).double()
    values, columns = [], []
    for start in range(0, len(base), TORCH_TILE_ROWS):
        x = torch.tensor(base[start : start + TORCH_TILE_ROWS], device=device).double()
        if metric == "hamming":
            q, x = (2 * (vectors > 0).double() - 1 for vectors in (q, x))
        ranks = torch.cdist(q, x, p=1) if metric == "l1" else -q @ x.T
        if metric == "l2":
            ranks += x.square().sum(dim=1) / 2
        elif metric == "cosine":
            ranks /= x.norm(dim=1)  # topk takes NaN for the greatest value
        best = ranks.topk(min(k, len(x)), largest=False)
        values.append(best.values)
        columns.append(best.indices + start)
    order = torch.hstack(values).argsort(dim=1, stable=True)[:, :k]
    return np.asarray(torch.hstack(columns).gather(1, order).cpu().numpy())


def _ranks(rows: Vectors, queries: Vectors, metric: str) -> Array:
    """Queries × rows: the distance, or for l2 its square less that of the query's norm."""
    x, q = rows.astype(np.float64), queries.astype(np.float64)
    if metric == "l1":
        return np.asarray(cdist(q, x, "cityblock"))
    if metric == "hamming":
        return np.asarray((x.shape[1] - np.where(q > 0, 1.0, -1) @ np.where(x > 0, 1.0, -1).T) / 2)
    ranks: Array = -q @ x.T
    if metric == "l2":
        ranks *= 2
        ranks += np.square(x).sum(axis=1)
    elif metric == "cosine":
        with np.errstate(invalid="ignore"):  # a zero vector gives NaN, which sorts last as in SQL
            ranks /= np.outer(np.linalg.norm(q, axis=1), np.linalg.norm(x, axis=1))
        ranks += 1
    return ranks
