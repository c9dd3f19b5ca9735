from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csc_matrix
from scipy.stats import binomtest

from benchmarks.planning import found_share
from q2_lgtm.evidence.abundances import Abundances
from q2_lgtm.evidence.design import Design
from q2_lgtm.evidence.effects import Family, estimate_effects
from q2_lgtm.evidence.pilot import ARM, Pilot
from q2_lgtm.evidence.power import estimate_power, planned_p_values
from q2_lgtm.results.power import PowerSettings
from q2_lgtm.study import InputError
from tests.evidence.perturbed import as_study, perturbed

FEATURES = np.arange(30)
PLAN = PowerSettings(n_subjects=(24,), n_visits=(3,), fold_changes=(1.5,), n_simulations=20)


def pilot_study(n=20, cluster=None, **settings):
    shares, metadata = perturbed(n, course=[0], **settings)
    return as_study((shares * 50_000).round(), metadata, cluster=cluster)


@pytest.mark.parametrize("design", ["two-arms", "two-groups", "before-after"])
def test_its_tests_are_those_of_the_real_analysis(design):
    rng = np.random.default_rng(0)
    simulated = Pilot.of(pilot_study(), 3, FEATURES).draw(design, 16, FEATURES, rng)
    reads = simulated.planted(5, 2, rng)
    depths = reads.sum(axis=1).astype(float)
    abundances = Abundances(csc_matrix(reads / depths[:, None]), True, depths)
    family = Family("feature", pd.Index(FEATURES.astype(str)), abundances)
    real = estimate_effects(Design(simulated.visits), [(ARM, family)], {ARM: 0}, 7).table
    expected = real["change_p_value" if design == "two-arms" else "p_value"]
    found = planned_p_values(Design(simulated.visits), design, abundances, 7)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("fold", [0.25, 4])
def test_the_planted_fold_change_is_the_ratio_of_means(fold):
    rng = np.random.default_rng(0)
    simulated = Pilot.of(pilot_study(), 3, FEATURES).draw("before-after", 3000, FEATURES, rng)
    reads, after = simulated.planted(1, fold, rng), simulated.is_affected
    assert reads[after, :2].mean(0) / reads[~after, :2].mean(0) == pytest.approx([fold, 1], 0.05)


def test_copies_of_a_small_pilot_are_no_evidence_of_its_chance_changes():
    plan = replace(PLAN, planned_design="before-after", n_subjects=(300,), fold_changes=(1,))
    (row,) = estimate_power(pilot_study(6, drift=0.1), plan).table.itertuples()
    assert row.power <= 0.02
    assert row.false_discovery_rate <= 0.2


def test_power_is_near_that_of_studies_of_new_subjects():
    plan = replace(PLAN, planned_design="before-after", fold_changes=(0.75,), n_simulations=30)
    planned = estimate_power(pilot_study(), plan).table["power"].item()
    found = []
    for seed in range(1, 31):
        shares, metadata = perturbed(24, course=[0], seed=seed, onset=1)
        early = metadata["day"] < 3
        counts, metadata = (shares[early] * 50_000).round().astype(int), metadata[early]
        found.append(
            found_share(
                counts, metadata.rename(columns={"day": "time"}), "before-after", 24, 0.75, seed
            )
        )
    assert 0.2 < np.mean(found) < 0.8
    assert planned == pytest.approx(np.mean(found), abs=0.15)


def test_a_named_feature_has_wilsons_interval():
    table = estimate_power(pilot_study(), replace(PLAN, features=("taxon3", "taxon4"))).table
    assert list(table["feature"]) == ["all", "taxon3", "taxon4"]
    row = table.iloc[1]
    expected = binomtest(round(20 * row["power"]), 20).proportion_ci(method="wilson")
    assert (row["lower"], row["upper"]) == pytest.approx(expected)


def test_cages_are_drawn_and_treated_whole():
    pilot = Pilot.of(pilot_study(cluster="cage"), 2, FEATURES)
    frame = pilot.draw("two-arms", 12, FEATURES, np.random.default_rng(0)).visits.frame
    cages = frame.groupby("cluster", observed=True)
    assert list(cages["subject"].nunique()) == [2] * 6
    assert list(cages[ARM].nunique()) == [1] * 6
    plan = replace(PLAN, n_subjects=(8,), fold_changes=(100,), n_simulations=10)
    assert estimate_power(pilot_study(cluster="cage"), plan).table["power"].item() == 0


@pytest.mark.parametrize(
    ("n", "changes", "message"),
    [
        (4, {}, "needs 5 subjects"),
        (6, {"n_visits": (21,)}, "`n_visits` up to 20"),
        (6, {"features": ("Taxon12",)}, "Did you mean 'taxon12'"),
        (6, {"n_changed": 31}, "30 typical features"),
    ],
)
def test_a_plan_that_the_pilot_cannot_support_stops(n, changes, message):
    with pytest.raises(InputError, match=message):
        estimate_power(pilot_study(n), replace(PLAN, **changes))
