"""The clusters of sentences, beside FAISS's k-means."""

import numpy as np

from bench import stand
from bench.common import Array, Vectors, say
from bench.peers import faiss
from bench.report import Figure, Target
from bench.statements import Statements
from bench.suites.whole.parts import RECALL, Parts

CLUSTERS = 1000
ROWS_AT_ONCE = 1 << 16
WITHIN_A_PERCENT = Target(
    "at most 1.01×", lambda ratio: ratio <= 1.01, lambda own, peer: own / peer, "{:.4f}×"
)


class ClusterParts(Parts):
    def set_up(self, part: str) -> None:
        if part == "clusters":
            self.context.together(self._stand().set_up(["flash"]))

    def measure_clusters(self) -> None:
        own, peer, least = self._stand(), None, None
        rows, table = own.data.base, own.keyed()
        self.section.about = (
            f"`{own.data.name}`: {len(rows):,} rows in {CLUSTERS:,} clusters. The objective is the"
            " mean cosine distance from a row to the centroid of its cluster."
        )
        with self.attempt("FAISS"):
            seconds, centroids, clusters = faiss.k_means(rows, CLUSTERS, self.context.cores)
            peer = Figure(seconds, "s", f"FAISS {faiss.version()} on {self.context.cores} cores")
            least = Figure(objective(rows, centroids, clusters), "", "FAISS")
            say(f"  {peer}, objective {least}")

        arguments = f"'{table.index}', {CLUSTERS}"
        for device in self.context.devices():
            timing = Statements(self.context, table).time(
                f"flash_cluster({arguments})", device, RECALL
            )
            self.compare("clusters", device, None if device == "cpu" else 10, timing, peer)

        # The clusters are the same on every device, and in every call.
        (found,) = table.session.rows(
            "SELECT ARRAY(SELECT cluster - 1 FROM found ORDER BY id) AS clusters,"
            f" ARRAY(SELECT centroid FROM flash_centroids({arguments}) ORDER BY cluster) centroids"
        )
        reached = objective(rows, np.array(found["centroids"]), np.array(found["clusters"]))
        self.section.judge("objective", WITHIN_A_PERCENT, Figure(reached), least)

    def _stand(self) -> stand.Stand:
        return stand.of(self.context, stand.data_set(self.context, "sentences"))


def objective(rows: Vectors, centroids: Array, clusters: Array) -> float:
    """For rows of unit length."""
    directions = centroids / np.linalg.norm(centroids, axis=1, keepdims=True)
    shares = (slice(i, i + ROWS_AT_ONCE) for i in range(0, len(rows), ROWS_AT_ONCE))
    cosines = sum(
        np.sum(rows[share] * directions[clusters[share]], dtype=float) for share in shares
    )
    return float(1 - cosines / len(rows))
