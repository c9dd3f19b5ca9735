"""Models of one study with different numbers of topics, and the number to use."""

from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pandas as pd

from q2_lgtm.results.result import Result, TableResult, require, require_columns
from q2_lgtm.study import InputError

SMALL_GAIN = 0.04  # of the held-out variation: a topic that explains less is not recommended

_MEASURES = dict.fromkeys(
    ("nll", "held_out_nll", "explained", "diversity", "split_distance", "seed_distance"), float
)


@dataclass(frozen=True)
class SelectionSettings:
    min_topics: int = 1
    max_topics: int = 20
    n_repeats: int = 1
    num_partitions: int = 4

    def __post_init__(self) -> None:
        if self.min_topics > self.max_topics:
            raise InputError(
                f"min_topics ({self.min_topics}) is above max_topics ({self.max_topics}). "
                "Lower the one or raise the other."
            )

    @property
    def n_tasks(self) -> int:
        return min(self.num_partitions, self.max_topics - self.min_topics + 1)


@dataclass(frozen=True, eq=False)
class TopicTrials(Result):
    """The fits of one task, before they are compared with the others'."""

    counts: pd.DataFrame  # a row per `n_topics`, with the measures of TopicSelection
    topics: pd.DataFrame  # a row per `n_topics` and `topic`: `share`, `feature` and `loading`
    loadings: np.ndarray  # (rows of `topics`, commonest features + 1 for all the rest)
    held_out: str  # `subjects`, `clusters` or `visits`
    notes: tuple[str, ...] = ()
    is_quick: bool = False  # as for `auto`: the fits are NMFs, each grown from the last

    def validate(self) -> None:
        require_columns(self.counts, {"n_topics": float, **_MEASURES})
        require_columns(self.topics, {"n_topics": float, "topic": str, "share": float})
        require(
            len(self.loadings) == len(self.topics) == self.counts["n_topics"].sum(),
            "Its topics don't match its counts.",
        )


@dataclass(frozen=True, eq=False)
class TopicSelection(TableResult):
    """A row per number of topics. docs/choosing-topics.md defines the columns.

    - `topics`, a row per `n_topics` and `topic`: its mean `share`, its largest `feature` and that
      feature's `loading`, and its `path`, `coherence` and `refinement`
    - `flows` from each `source` topic at `n_topics` to each `target` at the next count: `mass`
    """

    columns: ClassVar = {
        "n_topics": float,
        **_MEASURES,
        "profile_likelihood": float,
        "recommended": str,
        "elbow": str,
    }
    rules: ClassVar = ("break", "small gains", "upper limit")

    rule: str = ""  # which of `rules` gave the recommended count
    held_out: str = ""
    topics: pd.DataFrame = field(default_factory=pd.DataFrame)
    flows: pd.DataFrame = field(default_factory=pd.DataFrame)
    is_quick: bool = False  # as in TopicTrials

    @property
    def recommended(self) -> int:
        return int(self._marked("recommended")[0])

    @property
    def elbow(self) -> int | None:
        """None where too few counts were fitted to have one."""
        return next(map(int, self._marked("elbow")), None)

    def _marked(self, column: str) -> list[int]:
        return self.table.loc[self.table[column] == "yes", "n_topics"].tolist()

    def validate(self) -> None:
        super().validate()
        counts = self.table["n_topics"]
        require((counts.diff()[1:] == 1).all(), "Its counts are not consecutive.")
        require(len(self._marked("recommended")) == 1, "It must recommend one count.")
        require(self.rule in self.rules, f"It names an unknown rule, {self.rule!r}.")
        scores = dict.fromkeys(("n_topics", "share", "loading", "coherence", "refinement"), float)
        require_columns(self.topics, {**scores, "topic": str, "feature": str, "path": float})
        require(len(self.topics) == counts.sum(), "Its topics don't match its counts.")
        require_columns(
            self.flows, {"n_topics": float, "source": str, "target": str, "mass": float}
        )
