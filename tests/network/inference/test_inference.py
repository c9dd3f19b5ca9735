import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal

from q2_lgtm.network.inference.forecast import forecast
from q2_lgtm.network.inference.posterior import infer
from q2_lgtm.network.preparation.layers import read_new_layers
from q2_lgtm.network.preparation.scaling import as_logs
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.study import InputError

N_VISITS = 3


def unrolled(network, phenotype, times):
    """The mean and covariance of a subject's standard values at all visits, straight from the
    families. Each node is a mean plus a combination of independent noises."""
    parameters, p = network.parameters, network.values.shape[1]
    noises = iter(np.eye(1 + p * (N_VISITS + 1))[1:])
    one = np.eye(1 + p * (N_VISITS + 1))[0]
    clock = network.visits.times

    def chosen(family):
        return phenotype if family.splits else 0

    def linear(family, node):
        intercept, *slopes = family.coefficients[chosen(family)]
        return intercept * one + sum(
            b * node(j) for b, j in zip(slopes, family.parents, strict=True)
        )

    def drawn(family, node):
        return linear(family, node) + np.sqrt(family.variances[chosen(family)]) * next(noises)

    intercepts = [drawn(family, None) for family in parameters.intercepts] or [0] * p
    slices = []
    for time in times:
        now, innovations = {}, {}

        def innovation(j, innovations=innovations):
            if j not in innovations:
                step, own = parameters.transitions[j], parameters.innovations[j]
                size = np.sqrt(step.variances[chosen(step)] * own.variances[0])
                innovations[j] = linear(own, innovation) + size * next(noises)
            return innovations[j]

        def node(j, now=now, time=time):
            if j >= p:
                return (
                    slices[-1][j - p]
                    if j < 2 * p
                    else one * (time - clock.mean()) / clock.std(ddof=1)
                )
            if j not in now:
                now[j] = (
                    linear(parameters.transitions[j], node) + innovation(j)
                    if slices
                    else drawn(parameters.first_slices[j], node)
                )
            return now[j]

        slices.append([node(j) for j in range(p)])
    values = np.array(
        [
            intercept + value
            for found in slices
            for intercept, value in zip(intercepts, found, strict=True)
        ]
    )
    return values[:, 0], values[:, 1:] @ values[:, 1:].T


def conditioned(moments, values, given, wanted):
    """A mixture's mean and standard deviation, and its weights, by direct conditioning."""
    means, variances, densities = [], [], []
    for mean, covariance in moments:
        inner, cross = covariance[np.ix_(given, given)], covariance[wanted, given]
        means.append(mean[wanted] + cross @ np.linalg.solve(inner, values[given] - mean[given]))
        variances.append(covariance[wanted, wanted] - cross @ np.linalg.solve(inner, cross))
        densities.append(multivariate_normal(mean[given], inner).logpdf(values[given]))
    weights = softmax(densities)  # the two phenotypes are equally common
    mean = weights @ means
    return mean, np.sqrt(weights @ (variances + (means - mean) ** 2)), weights


@pytest.mark.parametrize("dynamics", ["within", "pooled"])
def test_posteriors_are_direct_gaussian_conditioning(fit, dynamics):
    made = simulate_layers(
        NetworkSimulation(
            40,
            6,
            (5, 0, 3),
            n_edges=1,
            missing=0,
            n_shifted=1,
            shift=1.2,
            innovation_correlation=0.6,
        )
    )
    rules = ("taxa:metabolites:0", "metabolites:taxa:1", "metabolites:metabolites:0")
    network = fit(
        made.tables,
        made.metadata,
        phenotype_column="diagnosis",
        dynamics=dynamics,
        edge_rules=rules,
        max_parents=4,
    )
    assert {"phenotype", "taxa", "metabolites"} <= set(
        network.table.query("kind != 'self'")["source_layer"]
    )
    assert (network.table["directed"] == "no").any()
    study = read_new_layers(made.tables, made.metadata, network).subset(np.arange(N_VISITS))
    found = infer(network, study, ["diagnosis", "metabolite_001"]).table
    last, times = found[found["time"] == 4].set_index("variable"), study.visits.times

    moments = [unrolled(network, phenotype, times) for phenotype in (0, 1)]
    values, layer = network.values[:N_VISITS].ravel(), network.parameters.layers[1]
    evidence = [cell for cell in range(24) if cell % 8 != 5]
    for name, cell in (("metabolite_001", 21), ("metabolite_002", 22)):
        mean, spread, _ = conditioned(moments, values, [c for c in evidence if c != cell], cell)
        row = last.loc[name]
        assert row["z_score"] == pytest.approx((values[cell] - mean) / spread)
        assert row["log_sd"] == pytest.approx(spread * layer.spreads[cell - 21])
        assert row["log_mean"] == pytest.approx(as_logs(mean, layer, times[-1:])[0, cell - 21])
    weights = conditioned(moments, values, evidence, 21)[2]
    assert 0.001 < weights[0] < 0.999


@pytest.mark.parametrize("told", [False, True], ids=["blind", "told"])
def test_subjects_get_together_what_they_get_alone(network, simulated, told):
    """Their series differ in length, gaps and assays, and begin alike often enough to share."""
    metadata = simulated.metadata if told else simulated.metadata.drop(columns="diagnosis")
    study = read_new_layers(simulated.tables, metadata, network)
    visits = study.visits
    is_kept = (visits.times <= 2 + visits.subjects % 7 * 2) & (visits.subjects < 20)
    study = study.subset(is_kept & ~((visits.subjects % 3 == 0) & np.isin(visits.times, [4, 6])))
    each = [study.subset(study.visits.subjects == subject) for subject in range(20)]
    for action in (lambda s: infer(network, s, []), lambda s: forecast(network, s, 2, 0.9, 0)):
        alone = pd.concat([action(one).table for one in each], ignore_index=True)
        pd.testing.assert_frame_equal(action(study).table, alone)


def test_a_planted_outlier_is_the_most_surprising_value(network, simulated):
    tables = dict(simulated.tables)
    tables["metabolites"] = tables["metabolites"].copy()
    sample = tables["metabolites"].ids()[20]
    tables["metabolites"].transform(
        lambda v, id_, _: v * np.where(np.arange(6) == 2, 1e4 if id_ == sample else 1, 1)
    )
    table = infer(network, read_new_layers(tables, simulated.metadata, network), None).table
    top, visit = table.loc[table["surprise"].idxmax()], simulated.metadata.loc[sample]
    assert top[["subject", "time", "variable"]].tolist() == [
        visit["subject"],
        visit["week"],
        "metabolite_003",
    ]
    assert top["observed"] > 100 * top["predicted"]
    assert table["z_score"].std() == pytest.approx(1, abs=0.1)


def test_by_default_the_phenotype_and_absent_layers_are_inferred(network, simulated):
    taxa, metadata = {"taxa": simulated.tables["taxa"]}, simulated.metadata
    blind, told = (
        infer(network, read_new_layers(taxa, m, network), None).table
        for m in (metadata.drop(columns="diagnosis"), metadata)
    )
    assert set(blind.query("role == 'target'")["layer"]) == {"phenotype", "pathways", "metabolites"}
    pd.testing.assert_series_equal(blind["probability"], told["probability"])
    final = blind.query("level == 'disease' and time == 14")["probability"] > 0.5
    assert np.mean(final == (np.arange(60) % 2 == 1)) > 0.75
    with pytest.raises(InputError, match="'taxon_1' are not in the network"):
        infer(network, read_new_layers(taxa, metadata, network), ["taxon_1"])


def test_forecasts_of_new_subjects_cover_their_values_in_the_tables_units(layered, fit):
    made = simulate_layers(NetworkSimulation(80, 10, (12, 0, 6), n_edges=2, missing=0, depth=3000))
    is_new = made.metadata["subject"] > "subject_050"

    def tables(rows):
        return {
            n: t.filter(made.metadata.index[rows], inplace=False) for n, t in made.tables.items()
        }

    network = fit(tables(~is_new), made.metadata, n_features=8)
    study = read_new_layers(tables(is_new & (made.metadata["week"] <= 12)), made.metadata, network)
    found = forecast(network, study, 3, 0.8, 0).table
    assert found.groupby("step")["time"].unique().explode().tolist() == [14, 16, 18]
    truth = pd.concat(
        [
            made.tables["taxa"].to_dataframe(True) / 3000,
            made.tables["metabolites"].to_dataframe(True),
        ]
    )
    observed = [
        truth.at[row.feature, f"{row.subject}_week_{row.time:g}"] for row in found.itertuples()
    ]
    covered = (found["lower"] <= observed) & (observed <= found["upper"])
    assert covered.groupby(found["kind"]).mean().tolist() == pytest.approx([0.8, 0.8], abs=0.06)
    widths = np.log(found["upper"] / found["predicted"])[found["kind"] == "metabolites"]
    assert widths.groupby(found["step"]).mean().is_monotonic_increasing
