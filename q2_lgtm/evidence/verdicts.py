"""Whether time, the subject and each covariate matter at all: over all levels and responses.

A covariate's p-value is computed in `Verdicts.of`: `design.py` says what is compared,
`score_test.py` scores it, and `p_values.py` holds the score against those of rearrangements.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from q2_lgtm.evidence.abundances import Abundances
from q2_lgtm.evidence.comparison import Comparison, UntestableError
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.p_values import q_values, randomisation_p_values
from q2_lgtm.evidence.responses import NO_VARIATION, Measurements
from q2_lgtm.evidence.score_test import ScoreTest
from q2_lgtm.evidence.subject_test import subject_p_values
from q2_lgtm.results.conventions import ALL, NO_TEST, Test

Question = Callable[[str], Comparison | None]


@dataclass(frozen=True)
class Verdict:
    p_values: np.ndarray  # of everything together, and then of each response
    test: str


@dataclass(frozen=True, eq=False)
class Verdicts:
    """`features` count towards each overall verdict, as much as the `responses` do."""

    design: Design
    responses: Measurements
    seed: int
    features: Abundances | None = None

    def of(self, name: str, question: Question | None = None) -> Verdict:
        """The question is one of the design's: by default, its `effect`."""
        try:
            if name == self.design.visits.columns.individual_id:
                p_values = subject_p_values(self.design, self.responses, self.seed)
                return Verdict(p_values, Test.RESEMBLANCE.value)
            if comparison := (question or self.design.effect)(name):
                return self._tested(comparison)
            raise UntestableError("the question doesn't apply")
        except UntestableError as reason:
            return Verdict(np.full(1 + self.responses.n_responses, np.nan), f"{NO_TEST}{reason}")

    def table(self, labels: pd.Index) -> pd.DataFrame:
        """A row per `covariate` and `response` (`all`, then the `labels`), with p- and q-values."""
        design, subject = self.design, self.design.visits.columns.individual_id
        parts = []
        for name in (*design.names, subject):
            verdict = self.of(name)
            columns = {"covariate": name, "response": [ALL, *labels], "p_value": verdict.p_values}
            if name != subject:
                columns["change_p_value"] = self.of(name, design.change).p_values
                columns["baseline_p_value"] = self.of(name, design.at_baseline).p_values
            parts.append(pd.DataFrame(columns | {"test": verdict.test}))
        table = pd.concat(parts, ignore_index=True)
        always_modelled = (design.visits.columns.state, subject)
        for prefix in ("", "change_"):
            table[f"{prefix}q_value"] = _q_values(table, f"{prefix}p_value", always_modelled)
        return table

    def _tested(self, comparison: Comparison) -> Verdict:
        rows = comparison.rows
        if self.features is None and self.responses.is_constant(rows):
            raise UntestableError(NO_VARIATION)
        test = ScoreTest(comparison, self.responses.nuisance(rows), self.seed)
        p_values, statistics = test.p_values(self.responses), [test.together(self.responses)]
        if self.features is not None:
            # One seed gives both tests the same rearrangements.
            features = self.features.at_common_depth(comparison, self.seed)
            if features.depths is not None:
                test = ScoreTest(comparison, features.nuisance(rows), self.seed)
            statistics.append(test.together(features))
        overall = np.logaddexp.reduce([_standardised(each) for each in statistics])
        return Verdict(np.r_[randomisation_p_values(overall[:, None]), p_values], test.name)


def _standardised(statistics: np.ndarray) -> np.ndarray:
    """About minus the log of each arrangement's p-value, whatever the number of responses."""
    median, upper = np.quantile(statistics, [0.5, 0.95])
    return (statistics - median) / max(upper - median, 1e-3) * np.log(0.5 / 0.05)


def _q_values(table: pd.DataFrame, column: str, always_modelled: tuple[str, str]) -> pd.Series:
    """Benjamini-Hochberg over the covariates, and over their single responses.

    Time and subject nearly always matter, so counted with the rest they would let false findings
    through. A response is never more significant than its covariate.
    """
    is_overall = table["response"] == ALL
    family = pd.Index(always_modelled).get_indexer(table["covariate"])
    adjusted = table[column].groupby([family, is_overall]).transform(q_values)
    overall = adjusted.where(is_overall).groupby(table["covariate"]).transform("max")
    return np.maximum(adjusted, overall)
