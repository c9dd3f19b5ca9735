"""Independent taxa that something else moves together."""

import numpy as np
import pandas as pd
import pytest

from q2_lgtm.network.edges import hypotheses
from q2_lgtm.network.edges.group_comparison import compare
from q2_lgtm.network.preparation.panel import prepare
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import InputError

N, T, P = 60, 10, 30
IS_CASE = (np.arange(N) % 2 == 1)[:, None]
MOVED = np.r_[(-1.0) ** np.arange(8), np.zeros(P - 8)]
NAMES = [f"taxon_{j:02d}" for j in range(P)]


def series(rng, n_visits=T, persistence=0.4):
    logs = np.zeros((N, n_visits + 10, P))
    for t in range(1, n_visits + 10):
        logs[:, t] = persistence * logs[:, t - 1] + rng.normal(size=(N, P))
    return logs[:, 10:] + rng.normal(size=(N, 1, P)) + rng.normal(size=P)


def study(values, **columns):
    columns = {"subject": np.arange(N)[:, None], "week": np.arange(T), "case": IS_CASE} | columns
    cells = {name: np.broadcast_to(column, (N, T)).ravel() * 1 for name, column in columns.items()}
    metadata = pd.DataFrame(cells).rename(str)
    return {"taxa": pd.DataFrame(values.reshape(-1, P).T, NAMES, metadata.index)}, metadata


def credible(fit, make, covariates=(), n=5):
    """The credible edges of several studies, self-edges apart."""
    studies = (make(np.random.default_rng(seed)) for seed in range(n))
    edges = pd.concat(fit(*made, covariates, phenotype_column="case").table for made in studies)
    return edges.query("credible == 'yes' and kind != 'self'")


@pytest.mark.parametrize("is_step", [False, True], ids=["courses", "weaning"])
def test_a_covariate_makes_no_edges_among_the_taxa_that_it_moves(fit, is_step):
    def make(rng):
        dose = np.arange(T) >= rng.integers(2, 9, (N, 1)) if is_step else rng.random((N, T)) < 0.15
        return study(np.exp(series(rng) + 2.5 * dose[:, :, None] * MOVED), dose=dose)

    edges = credible(fit, make, ("dose",))
    assert edges.query("source == 'dose'")["target"].isin(NAMES[:8]).sum() == 5 * 8
    assert (edges["source_layer"] == "taxa").sum() <= 3


def test_a_trend_of_one_group_makes_no_edges(fit):
    trends = 3 * IS_CASE[:, :, None] * np.linspace(-0.5, 0.5, T)[:, None] * MOVED
    assert len(credible(fit, lambda rng: study(np.exp(series(rng) + trends)))) <= 4


def test_a_group_sequenced_less_deeply_has_no_edges(fit):
    def make(rng):
        shares = np.exp(series(rng) + 2.5 * rng.normal(size=P))
        depths = np.broadcast_to(np.where(IS_CASE, 5000, 20000), (N, T))
        return study(rng.multinomial(depths, shares / shares.sum(axis=2, keepdims=True)))

    assert (credible(fit, make)["source"] == "case").sum() <= 1


def test_taxa_that_rise_dont_make_the_others_fall(fit):
    rise = 3 * IS_CASE[:, :, None] * (np.arange(P) < 6)
    edges = credible(fit, lambda rng: study(np.exp(series(rng) + rise))).query("source == 'case'")
    assert edges["target"].isin(NAMES[:6]).sum() == 5 * 6
    assert (~edges["target"].isin(NAMES[:6])).mean() < 0.2


def test_a_phenotype_is_judged_given_a_site_that_goes_with_it(fit):
    def make(rng):
        site = IS_CASE ^ (rng.random((N, 1)) < 0.15)
        return study(np.exp(series(rng) + 1.5 * site[:, :, None] * MOVED), site=site)

    assert (credible(fit, make, ("site",))["source"] == "case").sum() <= 1


def test_a_group_too_small_for_any_test_is_said_to_be(fit):
    tables, metadata = study(
        np.exp(series(np.random.default_rng(0))), case=np.arange(N)[:, None] < 3
    )
    network = fit(tables, metadata, phenotype_column="case")
    assert network.kinds.query("source_layer == 'phenotype'")["smallest_effect"].isna().all()
    assert any("too small to test subject level edges" in note for note in network.notes)


def test_groups_are_compared_on_matched_gaps(layered):
    def compared(long_gaps):
        rng = np.random.default_rng(0)
        weeks = np.cumsum(1 + (rng.random((N, T)) < np.where(IS_CASE, *long_gaps)), axis=1) - 1
        values = np.exp(series(rng, 2 * T, 0.7)[np.arange(N)[:, None], weeks])
        made = layered(*study(values, week=weeks), (), "case")
        return compare(made, NetworkSettings(n_bootstraps=0), "case")

    comparison = compared((0.75, 0.25))
    assert set(comparison.table["differs"]) == {"no"}
    assert comparison.groups["n_transitions"].max() < 0.7 * 270
    with pytest.raises(InputError, match="gaps between visits that all groups have"):
        compared((1, 0))


def test_a_drug_that_removes_most_taxa_makes_none_of_the_others_rise(layered):
    """The drug takes most taxa to their floors, and leaves the last eight as they are."""
    rng = np.random.default_rng(0)
    dose = rng.random((N, T)) < 0.2
    chances = np.where(np.arange(P) < 22, np.where(dose[:, :, None], 0.3, 0.95), 0.9)
    made = study(np.exp(series(rng)) * (rng.random((N, T, P)) < chances), dose=dose)
    families = hypotheses.test_candidates(
        Structure(prepare(layered(*made, ("dose",)), NetworkSettings()))
    )
    (of_dose,) = (family for family in families if family.source.layer is None)
    assert (of_dose.p_values[22:] < 0.01).sum() <= 1
