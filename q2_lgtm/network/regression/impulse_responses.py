"""How an innovation in one feature moves every feature at later visits."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from q2_lgtm.study.grouping import places_within

HORIZON = 30  # visits. By then a self coefficient of 0.8 leaves 0.1% of an innovation.
# Smaller responses are dropped, which keeps them sparse. It is far below a coefficient's error.
_NEGLIGIBLE = 0.005
# An unstable estimate, as in a small group of a comparison, would otherwise give responses that
# grow without bound, and those would feed back into the coefficients.
_LARGEST = 1.0


@dataclass(frozen=True, eq=False)
class ImpulseResponses:
    """For the pairs of features that have any, sorted by the feature that responds."""

    features: np.ndarray  # (pairs,)
    origins: np.ndarray  # (pairs,) the feature whose innovation it is
    sizes: np.ndarray  # (pairs, horizons)

    def __getitem__(self, pairs: np.ndarray) -> "ImpulseResponses":
        return ImpulseResponses(self.features[pairs], self.origins[pairs], self.sizes[pairs])

    @cached_property
    def in_turns(self) -> list["ImpulseResponses"]:
        """Each feature's first pair, then its second, and so on: no part has a feature twice."""
        turns = places_within(self.features)
        return [self[turns == turn] for turn in np.unique(turns)]


def impulse_responses(
    same_slice: np.ndarray, lagged: np.ndarray, n_layers: int
) -> ImpulseResponses:
    """The moving-average coefficients of a structural vector autoregression (Lütkepohl 2005).

    With the (targets, sources) coefficients A0 of `same_slice` and A1 of `lagged`, the response
    after h visits is (S A1)^h S, where S = (I − A0)⁻¹.
    """
    p = len(lagged)
    a0, a1 = sparse.csr_matrix(same_slice), sparse.csr_matrix(lagged)
    response = identity = sparse.identity(p, format="csr")
    for _ in range(n_layers - 1):  # no path within a slice is longer
        response = identity + a0 @ response
    step, responses = response @ a1, [response]
    while len(responses) < HORIZON and response.nnz:
        response = step @ response
        bounded = response.data.clip(-_LARGEST, _LARGEST)
        response.data = np.where(abs(bounded) < _NEGLIGIBLE, 0, bounded)
        response.eliminate_zeros()
        responses.append(response)
    cells = [np.repeat(np.arange(p), np.diff(r.indptr)) * p + r.indices for r in responses]
    pairs, at = np.unique(np.concatenate(cells), return_inverse=True)
    sizes = np.zeros((len(pairs), HORIZON))
    horizons = np.repeat(np.arange(len(cells)), [len(found) for found in cells])
    sizes[at, horizons] = np.concatenate([response.data for response in responses])
    return ImpulseResponses(*np.divmod(pairs, p), sizes)
