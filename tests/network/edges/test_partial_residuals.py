import numpy as np
import pandas as pd
import pytest

from q2_lgtm.network.edges.partial_residuals import EdgeRegressions
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers


def slope(dots):
    return np.polyfit(dots["source"], dots["target"], 1)[0]


def test_dots_have_the_slope_of_a_regression_on_all_parents_and_subjects(network):
    edges = network.table.assign(source=network.ends("source"), target=network.ends("target"))
    edges = edges.query("kind != 'subject level'")
    regressions, layers = EdgeRegressions(network), network.layers["layer"].tolist()
    assert edges["target"].duplicated().any()
    for target, family in edges.groupby("target"):
        previous = network.previous[:, layers.index(family["target_layer"].iloc[0])]
        now = np.flatnonzero(previous >= 0)
        rows = pd.DataFrame(
            {
                edge.Index: network.values[previous[now] if edge.lag else now, edge.source]
                for edge in family.itertuples()
            },
            now,
        ).dropna()
        subjects = pd.get_dummies(network.visits.subjects[rows.index])
        columns = np.hstack([rows, subjects])
        expected = np.linalg.lstsq(columns, network.values[rows.index, target], rcond=None)[0]
        for edge, coefficient in zip(family.index, expected, strict=False):
            dots = regressions.partial_residuals(edge)
            assert slope(dots) == pytest.approx(coefficient, abs=1e-5)
            assert len(dots) == family.at[edge, "n_rows"]


@pytest.mark.parametrize("dynamics", ["within", "pooled"])
def test_same_visit_dots_agree_with_the_network(fit, dynamics):
    made = simulate_layers(NetworkSimulation(60, 8, (8, 0, 0), 1, innovation_correlation=0.6))
    network = fit(made.tables, made.metadata, dynamics=dynamics)
    regressions, edges = EdgeRegressions(network), network.table.query("kind == 'same slice'")
    assert (edges["directed"] == "no").sum() >= 3
    slopes = [slope(regressions.partial_residuals(edge)) for edge in edges.index]
    np.testing.assert_allclose(slopes, edges["coefficient"], atol=0.06)


@pytest.mark.parametrize("is_fixed", [True, False])
def test_every_level_has_its_observed_effect_and_the_tables_level_its_coefficient(fit, is_fixed):
    made = simulate_layers(NetworkSimulation(90, 8, (8, 0, 4), 0, intercept_spread=0.3, missing=0))
    metadata, rng = made.metadata, np.random.default_rng(0)
    subjects = pd.factorize(metadata["subject"])[0]
    codes = subjects % 3 if is_fixed else rng.integers(3, size=len(metadata)) * (subjects >= 10)
    metadata = metadata.assign(diet=np.array(["a", "b", "c"])[codes])
    tables = {name: table.to_dataframe(dense=True) for name, table in made.tables.items()}
    planted = np.array([0, -2.0, 4.0])
    tables["metabolites"].loc["metabolite_001", metadata.index] *= np.exp(planted[codes])
    network = fit(tables, metadata, covariates=("diet",))
    edge = network.table.query("source == 'diet' and target == 'metabolite_001'").iloc[0]
    regressions = EdgeRegressions(network)
    effects = regressions.level_effects()[edge.name]
    assert (edge["level"], edge["coefficient"]) == ("c", effects["c"])
    logs = np.log(tables["metabolites"].loc["metabolite_001", metadata.index])
    observed = logs.groupby(codes).mean() - logs[codes == 0].mean()
    np.testing.assert_allclose(effects / effects["c"], observed / observed[2], atol=0.05)
    dots = regressions.partial_residuals(edge.name)
    heights = dots.groupby("source", observed=True)["target"].mean()
    np.testing.assert_allclose(heights - heights["a"], effects, atol=0.1)
    assert dots.index.nunique() <= (90 if is_fixed else 80)  # ten subjects' diet never changes
