"""The exact kNN graph in PyTorch: a half-precision matrix product, and topk."""

import time

import numpy as np

from bench.common import Array, K, Unavailable, Vectors, library

BATCH = 2048


def graph(rows: Vectors, on_gpu: bool) -> tuple[float, Array, str]:
    """The seconds taken, each row's K + 1 nearest rows by cosine, and the peer's name.

    The clock starts with the rows on the device, and stops with the ids on the host.
    """
    torch = library("torch")
    if on_gpu and not torch.cuda.is_available():
        raise Unavailable("PyTorch sees no GPU")
    on_device = torch.tensor(rows, device="cuda" if on_gpu else "cpu")
    on_device = torch.nn.functional.normalize(on_device).half()

    def search(queries: Array) -> Array:
        batches = torch.split(queries, BATCH)
        found = [(batch @ on_device.T).topk(K + 1).indices for batch in batches]
        return np.asarray(torch.cat(found).cpu().numpy())

    search(on_device[: 2 * BATCH])
    started = time.perf_counter()
    ids = search(on_device)
    seconds = time.perf_counter() - started
    torch.cuda.empty_cache()
    where = torch.cuda.get_device_name() if on_gpu else "the CPU"
    return seconds, ids, f"PyTorch {torch.__version__}, exact fp16 on {where}"
