"""What the tests of edges count as independent replicates."""

import numpy as np

from q2_lgtm.results.network.parts import ENOUGH_CLUSTERS

_SHORTEST_SEGMENT = 4  # transitions. What dependence remains is at a segment's two ends.


def clusters_of(subjects: np.ndarray, may_segment: bool) -> np.ndarray:
    """A cluster for each row, from its subject. The rows' `subjects` are ascending.

    A cluster is a subject. With fewer than `ENOUGH_CLUSTERS`, and if `may_segment`, long series are
    cut into segments to approach that number. The scores of successive innovations are
    uncorrelated, so segments are replicates too, though of these subjects alone.
    """
    _, starts, labels, sizes = np.unique(
        subjects, return_index=True, return_inverse=True, return_counts=True
    )
    if not may_segment or len(sizes) >= ENOUGH_CLUSTERS:
        return labels
    length = max(len(subjects) / ENOUGH_CLUSTERS, _SHORTEST_SEGMENT)
    n_segments = np.minimum(np.ceil(sizes / length), sizes // _SHORTEST_SEGMENT)
    n_segments = np.maximum(n_segments, 1).astype(int)
    positions = np.arange(len(subjects)) - starts[labels]
    return (n_segments.cumsum() - n_segments)[labels] + positions * n_segments[labels] // sizes[
        labels
    ]
