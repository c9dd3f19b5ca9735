"""How well a network predicts, in one finding. The sections of `scores.py` have the detail."""

import numpy as np
import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.wording import listed, percent
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.scores import ModelScores

_BASELINES = {
    "persistence": "repeating the last sample",
    "subject's mean": "the subject's mean",
    "self-edges": "self-edges alone",
}


def prediction_finding(network: DynamicBayesianNetwork, scores: ModelScores | None) -> Markup:
    tasks = set() if scores is None else set(scores.table["task"])
    sentences: list[str] = []
    if scores is None:
        sentences.append("not measured. Run evaluate-network, and give view-network its scores.")
    elif not tasks:
        sentences.append("it could not be measured on held-out subjects.")
    else:
        sentences += [_forecasts(scores)] if "forecast" in tasks else []
        sentences += [_phenotype(network, scores)] if "phenotype" in tasks else []
    return rich("<b>Prediction:</b> {}", Markup(" ").join(sentences))


def subjects_classified(scores: ModelScores | None) -> int:
    """It can exceed the network's subjects: one visit is enough to be classified."""
    if scores is None:
        return 0
    chosen = "task == 'phenotype' and metric == 'accuracy' and method == 'network'"
    return int(scores.table.query(chosen)["n"].sum())


def _forecasts(scores: ModelScores) -> str:
    rows = scores.comparisons.query("metric == 'mse' and method == 'network'")
    clauses = (
        f"against {name}, {_change(scores, rows[rows['baseline'] == baseline])}"
        for baseline, name in _BASELINES.items()
    )
    return f"the squared error of held-out subjects' next visits is, {'; '.join(clauses)}."


def _change(scores: ModelScores, rows: pd.DataFrame) -> str:
    """Over layers. A difference counts if its interval over subjects leaves out zero."""
    errors = [
        _mean(scores, metric="mse", layer=r.layer, method=r.baseline) for r in rows.itertuples()
    ]
    verdicts = np.select([rows["upper"] < 0, rows["lower"] > 0], ["lower", "higher"], "")
    parts = []
    for verdict, layers in rows.assign(share=rows["difference"].abs() / errors).groupby(verdicts):
        sizes = dict.fromkeys(map(percent, (layers["share"].min(), layers["share"].max())))
        text = f"{' to '.join(sizes)} {verdict}" if verdict else "not clearly different"
        parts.append(text if len(layers) == len(rows) else f"{text} for {listed(layers['layer'])}")
    return ", and ".join(reversed(parts))


def _phenotype(network: DynamicBayesianNetwork, scores: ModelScores) -> str:
    gain = scores.comparisons.query("task == 'phenotype' and method == 'network'").iloc[0]
    accuracy, majority = (
        percent(_mean(scores, task="phenotype", metric="accuracy", method=method))
        for method in ("network", "majority")
    )
    n_classified = subjects_classified(scores)
    n_more = n_classified - len(network.visits.subject_ids)
    more = f" ({n_more:,} of them have too few visits to learn from)" * (n_more > 0)
    return (
        f"The phenotype is right for {accuracy} of {n_classified:,} held-out subjects{more}, "
        "which is "
        f"{'better than' if gain['lower'] > 0 else 'no clear gain on'} the {majority} of always "
        "guessing the commonest group."
    )


def _mean(scores: ModelScores, **chosen: str) -> float:
    """Over folds, each by its size."""
    folds = scores.table[(scores.table[list(chosen)] == pd.Series(chosen)).all(axis=1)]
    return np.average(folds["value"], weights=folds["n"])
