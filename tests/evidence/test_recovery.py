import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from scipy.stats import ttest_1samp

from q2_lgtm.evidence.levels import reference_codes
from q2_lgtm.evidence.recovery import response_and_recovery
from q2_lgtm.results.recovery import Outcome, Yardstick
from tests.evidence.perturbed import N_VISITS, ONSET, as_study, perturbed


def responses(shares, metadata, name="drug", cluster=None, references=()):
    study = as_study(shares, metadata, name, cluster)
    return response_and_recovery(study, reference_codes(study.visits, references)).responses


@pytest.mark.parametrize("name", ["drug", "dose", "phase", "event"])
@pytest.mark.parametrize("stagger", [0, 3])
def test_a_pulse_peaks_and_comes_back_however_it_is_recorded(name, stagger):
    (found,) = responses(*perturbed(stagger=stagger), name)
    assert (found.outcome, found.peak_time, found.return_time.value) == (Outcome.BACK, 1, 4)
    assert found.onset == ONSET or (stagger and np.isnan(found.onset))
    assert not (found.taxa["q_value"] <= 0.05).any()


@pytest.mark.parametrize("cluster", [None, "cage"])
def test_the_peak_is_a_t_interval_of_the_clusters_own_excesses(cluster):
    shares, metadata = perturbed(onset=2)
    (found,) = responses(shares, metadata, cluster=cluster)
    excesses = np.array(
        [
            cdist(own[3:4], own[:2], "braycurtis").mean() - pdist(own[:2], "braycurtis")[0]
            for own in shares.to_numpy().reshape(8, N_VISITS, -1)
        ]
    )
    units = excesses.reshape(-1, 2 if cluster else 1).mean(axis=1)
    expected = (units.mean(), *ttest_1samp(units, 0).confidence_interval())
    assert found.yardstick == Yardstick.VARIATION
    assert tuple(vars(found.peak).values()) == pytest.approx(expected, abs=1e-5)


def test_a_lasting_change_names_the_taxon_that_stayed():
    (found,) = responses(*perturbed(course=[0.8, 0.8, 0.8, 0.4]), "phase")
    assert found.outcome == Outcome.NOT_BACK
    assert list(found.phases["level"]) == ["drug", "end"]
    assert list(found.taxa.query("q_value <= 0.05")["feature"]) == ["taxon0"]


def test_a_wide_interval_is_no_evidence_of_recovery():
    shares, metadata = perturbed(n=3)
    lasting = perturbed(n=3, course=[0.4, 0.8, 0.5, 0.3, 0.2])[0]
    shares.iloc[:N_VISITS] = lasting.iloc[:N_VISITS]
    (found,) = responses(shares, metadata)
    assert found.remaining.value < found.limit < found.remaining.upper
    assert found.outcome == Outcome.UNDECIDED


@pytest.mark.parametrize("n_controls", [0, 8])
def test_drift_is_neither_a_response_nor_a_failure_to_recover(n_controls):
    def outcomes(**settings):
        studies = (
            perturbed(drift=0.02, n_controls=n_controls, seed=seed, **settings) for seed in range(8)
        )
        return [responses(*study)[0].outcome for study in studies]

    assert Outcome.NOT_BACK not in outcomes()
    assert outcomes(course=[0]).count(Outcome.NO_CHANGE) >= 6


def test_one_baseline_sample_needs_controls():
    (alone,) = responses(*perturbed(onset=1))
    (controlled,) = responses(*perturbed(onset=1, n_controls=8))
    assert (alone.yardstick, alone.outcome) == (Yardstick.NONE, Outcome.UNDECIDED)
    assert (controlled.yardstick, controlled.outcome) == (Yardstick.CONTROLS, Outcome.BACK)


def test_a_reference_for_contrasts_does_not_move_the_baseline():
    (found,) = responses(*perturbed(), "phase", references=["phase::end"])
    assert found.level == "drug"


def test_flickers_switches_and_stages_of_development_are_silent():
    shares, metadata = perturbed(course=[0], drift=0.15)
    metadata["fish"] = np.random.default_rng(0).choice(["yes", "no"], len(metadata))
    metadata["weaned"] = np.where(metadata["day"] < 5 + metadata["subject"], "no", "yes")
    for name in ("fish", "weaned", "phase"):
        assert responses(shares, metadata, name) == ()


def test_two_courses_of_ciprofloxacin(cohorts):
    first, second = response_and_recovery(cohorts["antibiotics"].study(), {}).responses
    assert list(first.phases["level"]) == ["1st Cp", "1st WPC", "Interim"]
    assert list(second.phases["level"]) == ["2nd Cp", "2nd WPC", "Post Cp"]
    for each in (first, second):
        assert each.peak.lower > 0
        assert each.peak_time < each.return_time.value
        assert each.outcome != Outcome.NO_CHANGE
