"""How well another study's topics, held fixed, describe a model's own samples."""

from dataclasses import dataclass

import pandas as pd

from q2_lgtm.results.result import require, require_columns


@dataclass(frozen=True, eq=False)
class ReferenceFit:
    """Variation explained is 0 for the mean profile and 1 for exact reconstruction. It is measured
    on the features that the reference has.

    - `topics`, a row per `topic`: the part of it on features that no sample has (`missing`), and
      the Jensen-Shannon `distance` to the nearest of the study's own topics
    - `missing_features`, of the reference: each `feature`, the `topic` that has most of it, and its
      `loading` there, the largest first
    - `new_features`, that the reference lacks: each `feature` and its mean `abundance`, the largest
      first
    """

    explained: float
    own_explained: float  # by as many topics, fitted to these very samples
    topics: pd.DataFrame
    missing_features: pd.DataFrame
    new_features: pd.DataFrame

    def validate(self, n_topics: int) -> None:
        require_columns(self.topics, {"topic": str, "missing": float, "distance": float})
        require_columns(self.missing_features, {"feature": str, "topic": str, "loading": float})
        require_columns(self.new_features, {"feature": str, "abundance": float})
        names = self.topics["topic"]
        require(len(names) == n_topics and names.is_unique, "Each reference topic needs one name.")
