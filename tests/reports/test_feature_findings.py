from dataclasses import replace

import numpy as np
import pytest

from q2_lgtm.reports.features.findings import effect_findings, findings_in_full, how_to_read
from q2_lgtm.reports.features.methods import effect_methods, what_was_compared
from q2_lgtm.reports.features.view import EffectsView
from tests.reports.made_up_features import proportions, scored, trial

FRAME = trial()
TREATED, LATER = FRAME["arm"] == "treated", FRAME["week"] > 0


def eightfold(mask):
    return np.where(mask, 8, 1)


def in_full(view, comparison=0):
    return [item.striptags() for item in findings_in_full(view, view.comparisons[comparison][0])]


def in_brief(view):
    return " ".join(item.striptags() for item in effect_findings(view))


def test_a_trial_says_what_diverged_and_what_differed_at_baseline():
    folds = {
        "s__Rises": eightfold(TREATED & LATER),
        "s__Always": eightfold(TREATED),
        "s__Returns": eightfold(TREATED & ~LATER),
    }
    values = proportions(FRAME, folds)
    view = scored(FRAME, values, ["arm", "sex"])
    count, *sentences = in_full(view)
    said = {sentence.split()[0]: sentence for sentence in sentences}
    assert count.startswith("3 of 30 taxa differed")
    assert "2 differed already at baseline and 1 diverged after it" in count
    assert set(said) == {"Rises", "Always", "Returns"}
    means = 100 * values["s__Rises"].groupby([TREATED, LATER]).mean()
    assert said["Rises"].startswith("Rises diverged after baseline")
    assert "from {2:.2g}% to {3:.2g}%, against {0:.2g}% to {1:.2g}%".format(*means) in said["Rises"]
    assert said["Always"].endswith("and differed already at baseline.")
    assert said["Returns"].endswith("may be regression to the mean.")
    assert "No taxon passed its test for sex" in in_brief(view)
    assert "taken as independent" in how_to_read(view)


def test_one_arm_has_a_change_and_no_effect():
    view = scored(FRAME, proportions(FRAME, {"s__Rises": eightfold(LATER)}), ["phase"])
    count, sentence = in_full(view)
    assert "changed between these times. With no controls" in count
    assert sentence.startswith("Rises rose")
    assert "effect" not in in_brief(view)


def test_an_interaction_is_told_apart_from_the_effects_within_levels():
    values = proportions(FRAME, {"s__Men": eightfold(TREATED & (FRAME["sex"] == "male"))})
    view = scored(FRAME, values, ["arm", "sex"], interactions=("arm::sex",))
    means = 100 * values["s__Men"].groupby([FRAME["sex"], TREATED]).mean()
    text = in_brief(view)
    assert "in male compared with treated against control in female: 1 of 30 taxa" in text
    assert (
        "{3:.2g}% against {2:.2g}%, compared with {1:.2g}% against {0:.2g}%".format(*means) in text
    )
    assert "None of the 30 taxa passed" in in_full(view, 2)[0]
    assert in_full(view, 3)[1].startswith("Men was")


def test_clusters_and_references_are_in_the_methods():
    view = scored(FRAME, proportions(FRAME, {}), ["arm"], cluster="cage")
    methods = " ".join(effect_methods(view))
    assert "same cage counted as one unit" in how_to_read(view)
    for expected in ("16 groups of subjects with the same cage", "“control” for arm", "2,000"):
        assert expected in methods


@pytest.fixture(scope="module")
def episodes():
    """Each subject is exposed at one visit, when one taxon is higher."""
    frame = FRAME.assign(drug=np.where(np.arange(len(FRAME)) // 5 % 5 == FRAME["week"], "y", "n"))
    return scored(frame, proportions(frame, {"s__Up": eightfold(frame["drug"] == "y")}), ["drug"])


def edited(view, periods=None, **cells):
    table = view.effects.table.copy()
    table.loc[(table["feature"] == "s__Up") & (table["covariate"] == "drug"), list(cells)] = list(
        cells.values()
    )
    periods = view.effects.periods if periods is None else periods
    return in_full(EffectsView(replace(view.effects, table=table, periods=periods), view.curves))


def test_only_what_passed_is_named(episodes):
    assert in_full(episodes)[1].startswith("Up was")
    assert edited(episodes, q_value=0.051) == ["None of the 30 taxa passed its test."]


def test_plain_means_that_disagree_are_explained(episodes):
    assert "go the other way, as they" in edited(episodes, mean=0.01, reference_mean=0.02)[1]
    assert "differ less, as they" in edited(episodes, mean=0.021, reference_mean=0.02)[1]
    assert "as they" not in in_full(episodes)[1]


def test_an_interval_that_holds_zero_gives_way_to_a_period_or_presence_or_a_count(episodes):
    periods = episodes.effects.periods
    assert (
        "at week 3 (its clearest period"
        in edited(episodes, periods.query("start == 3"), lower=-1)[1]
    )
    presence = {"prevalence_difference": 0.3, "prevalence_lower": 0.1, "prevalence_upper": 0.5}
    sentence = edited(episodes, periods.head(0), lower=-1, **presence)[1]
    assert "present more often, by 30 percentage points (95% CI 10 to 50" in sentence
    (count,) = edited(episodes, periods.head(0), lower=-1)
    assert "Its size is too uncertain" in count


def test_no_fold_change_is_quoted_against_nothing(episodes):
    sentence = edited(episodes, reference_mean=0)[1]
    assert "percentage points higher" in sentence
    assert "fold" not in sentence


def test_a_blank_interval_is_explained_where_there_is_one():
    values = proportions(FRAME, {"s__New": TREATED})
    view = scored(FRAME, values, ["arm", "sex"])
    arm, sex, _ = (what_was_compared(view, ranks[0]) for ranks in view.comparisons)
    assert "only zeros, a fold change has no interval" in arm
    assert "zeros" not in sex


@pytest.mark.parametrize(("q_value", "said"), [(1e-8, "q < 0.0001"), (0.0497, "q = 0.0497")])
def test_q_values_have_the_digits_that_mean_something(episodes, q_value, said):
    assert said in edited(episodes, q_value=q_value)[1]


def test_a_change_against_the_rest_falls_back_on_its_own_difference(episodes):
    cells = {"q_value": 0.5, "change_q_value": 0.01, "change_lower": -1, "change_upper": 3}
    cells |= {"change_difference": 0.2, "change_difference_lower": 0.1}
    cells |= {"change_difference_upper": 0.3}
    _, sentence = edited(episodes, change_log2_fold_change=1, **cells)
    assert "20 percentage points higher (95% CI 10 to 30" in sentence
    (count,) = edited(episodes, change_log2_fold_change=-0.5, **cells)
    assert "Its size is too uncertain" in count


def test_periods_are_given_with_their_visit_labels():
    labels = ("pre", "early", "mid", "late", "end")
    frame = FRAME.assign(week=np.array(labels)[FRAME["week"].astype(int)])
    view = scored(frame, proportions(FRAME, {}), ["arm"], state_order=labels)
    assert view.names.period("arm", 1, 2) == "week 1 to 2 (“early” to “mid”)"


def test_a_lasting_exposure_that_passes_only_as_a_change_is_no_plain_effect(episodes):
    sizes = {"change_log2_fold_change": 2, "change_lower": 1, "change_upper": 3}
    count, sentence = edited(episodes, q_value=0.5, change_q_value=0.01, **sizes)
    assert "may have been on that course anyway" in count
    assert "4.0-fold higher (95% CI 2.0 to 8.0" in sentence
