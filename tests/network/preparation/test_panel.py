"""Logs, the choice of features, and what is refused before any search."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix

from q2_lgtm.network.preparation import logs
from q2_lgtm.study import InputError


def test_logs_are_centred_log_ratios_and_zeros_take_one_floor():
    values = np.random.default_rng(0).lognormal(size=(30, 5))
    ids = pd.Index(list("abcde"))

    def transformed(compositional):
        matrix = csr_matrix(values)
        return logs.logs(matrix, ids, logs.fit_log_scale(matrix, ids, compositional))

    assert transformed(True) == pytest.approx(np.log(values) - np.log(values).mean(axis=1)[:, None])
    assert transformed(False) == pytest.approx(np.log(values))
    values[:3, 0] = 0
    assert np.ptp(transformed(True)[:3, 0]) == 0
    floor = np.quantile(np.log(values[3:, 0]), 0.1) - np.log(2)
    assert transformed(False)[:3, 0] == pytest.approx(floor)


@pytest.mark.parametrize("method", ["chi-squared", "anova", "mutual-information", "random-forest"])
def test_each_ranking_selects_the_shifted_features(fit, simulated, method):
    network = fit(
        simulated.tables,
        simulated.metadata,
        phenotype_column="diagnosis",
        n_features=1,
        feature_selection=method,
    )
    assert network.nodes["name"].tolist() == [
        "taxon_001",
        "pathway_001",
        "metabolite_001",
        "diagnosis",
    ]
    assert network.kinds.query("source_layer == 'phenotype'")["n_candidates"].tolist() == [8, 6, 6]


def test_the_bayes_factor_filter_keeps_what_it_counts(fit, simulated):
    layers = fit(
        simulated.tables, simulated.metadata, phenotype_column="diagnosis", min_log_bayes_factor=5
    ).layers
    assert layers["n_features"].tolist() == layers["above_5"].tolist() == [1, 1, 1]


def test_without_a_phenotype_prevalence_then_variance_selects(fit, frames, simulated):
    metabolites = frames["metabolites"]
    metabolites.iloc[0, 20:], metabolites.iloc[1, ::2], metabolites.iloc[2] = 0, 0, 5
    metabolites.iloc[5] **= 3
    network = fit({"metabolites": metabolites}, simulated.metadata, n_features=1)
    assert network.nodes["name"].tolist() == ["metabolite_006"]
    assert network.layers["n_features_screened"].tolist() == [4]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_rules": ("genes:taxa:1",)}, "'genes', which is not a layer"),
        ({"edge_rules": ("phenotype:taxa:0",)}, "which this study doesn't have"),
        ({"edge_rules": ("taxa->taxa",)}, "source:target:lag"),
        ({"edge_rules": ("taxa:pathways:0", "pathways:taxa:0")}, "run in a circle"),
        (
            {"edge_rules": ("taxa:phenotype:0",), "phenotype_column": "diagnosis"},
            "Reverse the rule",
        ),
        ({"max_gap": 1}, "0 of 420 pairs .* at most 1 apart .* Raise `max_gap`"),
        ({"min_time_points": 9}, "No subject has 9 time points .* the most is 8"),
        ({"feature_selection": "anova"}, "needs a phenotype"),
        ({"search": "phenotype-centred"}, "needs a phenotype"),
        ({"phenotype_column": "flare"}, "changes over time for 60 subjects"),
        ({"phenotype_column": "name"}, "at least two subjects"),
        ({"phenotype_column": "diagnosis", "min_log_bayes_factor": 99}, "the largest is"),
    ],
)
def test_impossible_settings_are_refused_with_their_cause(fit, simulated, options, message):
    metadata = simulated.metadata.assign(
        flare=simulated.metadata["week"] % 4, name=simulated.metadata["subject"]
    )
    with pytest.raises(InputError, match=message):
        fit(simulated.tables, metadata, **options)
