"""What the tests of edges count as independent replicates."""

import numpy as np

from q2_lgtm.results.network.parts import ENOUGH_CLUSTERS
from q2_lgtm.study import Visits

_SHORTEST_SEGMENT = 4  # transitions. What dependence remains is at a segment's two ends.


def clusters_of(visits: Visits, rows: np.ndarray, may_segment: bool) -> np.ndarray:
    """A cluster for each of the ascending `rows` of the visits.

    It is the study's cluster, such as a cage, or else the subject. With fewer subjects than
    `ENOUGH_CLUSTERS`, and if `may_segment`, long series are cut into segments to approach that
    number. The scores of successive innovations are uncorrelated, so segments are replicates too,
    though of these subjects alone.
    """
    if visits.columns.has_clusters:
        return np.unique(visits.clusters[rows], return_inverse=True)[1]
    subjects = visits.subjects[rows]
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
