"""Tests of covariates on topic shares. `evidence` does the testing."""

import numpy as np
import pandas as pd

from q2_lgtm.evidence.covariate_tests import covariate_p_values
from q2_lgtm.results.topic_model import topic_ids
from q2_lgtm.study import Visits

# Added before the logarithm: an absent topic's share can be 1e-3 or 1e-30 by chance.
_SHARE_FLOOR = 0.01


def log_shares(shares: np.ndarray) -> np.ndarray:
    """The responses that are tested, from (samples, topics) shares."""
    return np.log(shares.astype(float) + _SHARE_FLOOR)


def topic_p_values(shares: np.ndarray, visits: Visits, seed: int) -> pd.DataFrame:
    """`covariate`, `topic`, `p_value`, `q_value` and `test`, from (samples, topics) shares."""
    responses = pd.DataFrame(log_shares(shares), columns=topic_ids(shares.shape[1]))
    return covariate_p_values(responses, visits, seed).rename(columns={"response": "topic"})
