"""The network's reports."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from q2_lgtm.results.network.findings import FeatureRankings, NetworkComparison
from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import InputError

if TYPE_CHECKING:
    from q2_lgtm.reports.network.shown import ShownNetwork


def view_network(
    output_dir: str,
    network: DynamicBayesianNetwork,
    taxonomy: pd.Series = None,
    scores: ModelScores = None,
    reference_levels: list[str] | None = None,
) -> None:
    if scores is not None and "layer" not in scores.table:
        raise InputError("These scores are not a network's. Take them from `evaluate-network`.")
    from q2_lgtm.reports.network.viewer import write_network

    shown = shown_network(network, reference_levels or ())
    write_network(Path(output_dir), shown, taxonomy, _compared(scores) if scores else None)


def shown_network(
    network: DynamicBayesianNetwork, reference_levels: Sequence[str] = ()
) -> "ShownNetwork":
    """The network with the statistics that only its report needs, which aren't stored."""
    from q2_lgtm.evidence.levels import reference_codes
    from q2_lgtm.network.edges.partial_residuals import EdgeRegressions
    from q2_lgtm.reports.network.shown import ShownNetwork

    references = reference_codes(network.visits, reference_levels)
    regressions = EdgeRegressions(network)
    return ShownNetwork(
        network, references, regressions.level_effects(), regressions.partial_residuals
    )


def _view_network_scores(output_dir: str, scores: ModelScores) -> None:
    if scores.table.empty:
        raise InputError(f"Nothing could be scored. {scores.notes[-1]}")
    from q2_lgtm.reports.network.scores import write_scores

    write_scores(Path(output_dir), _compared(scores))


def _view_comparison(
    output_dir: str, comparison: NetworkComparison, taxonomy: pd.Series = None
) -> None:
    from q2_lgtm.reports.network.comparison import write_comparison

    write_comparison(Path(output_dir), comparison, taxonomy)


def _view_rankings(
    output_dir: str, rankings: FeatureRankings, scores: ModelScores, taxonomy: pd.Series = None
) -> None:
    from q2_lgtm.reports.network.rankings import write_rankings

    write_rankings(Path(output_dir), rankings, _compared(scores), taxonomy)


def _compared(scores: ModelScores) -> ModelScores:
    """Networks' and rankings' scores are stored without the comparisons that their pages state."""
    from q2_lgtm.validation.classification import against_majority
    from q2_lgtm.validation.paired_comparison import with_comparisons

    forecasts = with_comparisons(scores, ["network"], by=("task", "layer", "metric")).comparisons
    return replace(scores, comparisons=pd.concat([forecasts, against_majority(scores.table)]))
