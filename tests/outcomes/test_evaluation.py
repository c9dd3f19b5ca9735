"""Whole analyses of studies whose answer is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from q2_lgtm.outcomes import drivers, fitting
from tests.outcomes.made_up import analysed, study

COUNTS, METADATA = study()


def test_a_late_effect_is_found_with_its_taxa_direction_and_time():
    _, predictions, _, findings = analysed(COUNTS, METADATA, ("sex",))
    treated = predictions.table.query("level == 'treated'")
    auc = roc_auc_score(treated["observed"], treated["probability"])
    assert findings.accuracy.score("combined", "auc")["value"] == pytest.approx(auc)
    assert auc > 0.95
    assert findings.p_value == 1 / 40
    assert findings.accuracy.gains.set_index("method").loc["baseline", "lower"] > 0

    best = findings.drivers.features.head(2).set_index("feature")
    assert best["higher"].to_dict() == {"taxon_03": 1, "taxon_08": -1}
    assert (best["start"] >= 3).all()
    by_time = findings.earliness.set_index("time")["value"]
    assert by_time.loc[:2].max() < 0.75 < 0.95 < by_time[5]


def test_before_the_effect_nothing_is_ranked():
    findings = analysed(COUNTS, METADATA, until=2)[3]
    assert findings.p_value > 0.05
    assert findings.drivers is None


def test_the_microbiome_adds_nothing_to_a_covariate_that_explains_it():
    findings = analysed(COUNTS, METADATA, ("group",), outcome_column="dose")[3]
    assert findings.accuracy.score("microbiome", "r2")["lower"] > 0.5
    assert findings.accuracy.gains.set_index("method").loc["baseline", "lower"] < 0


def test_the_next_visits_state_is_predicted_better_than_by_its_last_value(monkeypatch):
    monkeypatch.setattr(fitting, "MOST_HISTORIES", 60)
    monkeypatch.setattr(fitting, "_BATCH", 25)
    _, predictions, _, findings = analysed(COUNTS, METADATA, outcome_column="flare", horizon=0)
    assert findings.accuracy.score("microbiome", "auc")["value"] > 0.9
    assert findings.accuracy.gains.set_index("method").loc["last_value", "lower"] > 0
    assert findings.drivers.features.loc[0, "feature"] == "taxon_05"
    assert len(predictions.table) == 2 * METADATA["flare"].count()
    assert any("at most 60 of" in note for note in findings.notes)


def test_a_signal_in_metabolites_is_found_though_series_are_short_or_lack_them():
    counts, metadata = study(36, fold_change=1)
    metadata = metadata[(metadata["time"] == 0) | (metadata["subject"] > "S08")]
    assayed = metadata[(metadata["time"] % 2 == 0) & (metadata["subject"] < "S33")]
    values = np.random.default_rng(0).lognormal([20, 2, 9], 0.3, (len(assayed), 3))
    values[assayed["group"] == "treated", 1] *= 5
    metabolites = pd.DataFrame(values, assayed.index, ["bile", "butyrate", "urea"])
    _, predictions, _, findings = analysed(
        counts.loc[metadata.index], metadata, layers={"metabolites": metabolites}
    )
    assert predictions.table["subject"].nunique() == 36
    assert findings.drivers.features.loc[0, "feature"] == "butyrate"


def test_the_drivers_curves_do_not_depend_on_how_many_visits_are_read_at_once(monkeypatch):
    whole = analysed(COUNTS, METADATA)[3].drivers
    monkeypatch.setattr(drivers, "_VISITS_AT_ONCE", 50)
    pd.testing.assert_frame_equal(analysed(COUNTS, METADATA)[3].drivers.curves, whole.curves)
