import numpy as np
import pytest
from scipy.stats import norm
from sklearn import metrics

from q2_lgtm.outcomes.accuracy import accuracy_of
from tests.outcomes.made_up import histories, study

COUNTS, METADATA = study(60)
RANDOM = np.random.default_rng(0)


def scored(predicted, read):
    return accuracy_of({"microbiome": predicted}, read).scores.set_index("metric")


def test_scores_are_scikit_learns():
    three = histories(
        COUNTS, METADATA.assign(site="s" + METADATA["fold"].astype(str)), outcome_column="site"
    )
    chances = RANDOM.multinomial(7, [1 / 3] * 3, 60) / 7  # with ties
    found = scored(chances, three)["value"]
    assert found["auc"] == pytest.approx(
        metrics.roc_auc_score(three.values, chances, multi_class="ovr")
    )
    assert found["accuracy"] == metrics.accuracy_score(three.values, chances.argmax(axis=1))

    two, chances = histories(COUNTS, METADATA), RANDOM.random((60, 1))
    brier = metrics.brier_score_loss(two.values, chances[:, 0])
    assert scored(chances, two).loc["brier", "value"] == pytest.approx(brier)

    number = histories(COUNTS, METADATA, outcome_column="dose")
    guesses = number.targets + RANDOM.normal(size=(60, 1))
    r2 = metrics.r2_score(number.values, guesses)
    assert scored(guesses, number).loc["r2", "value"] == pytest.approx(r2)


@pytest.mark.parametrize("shift", [0, 1, 3])
def test_the_aucs_interval_covers_when_a_subjects_visits_are_alike(shift):
    # The outcome is the subject's group, but for one visit, so that it counts as changing.
    state = METADATA["group"].mask(METADATA.index == METADATA.index[0], "other")
    read = histories(COUNTS, METADATA.assign(state=state), outcome_column="state", horizon=0)
    truth, n_covered, random = norm.cdf(shift / np.sqrt(2)), 0, np.random.default_rng(shift)
    for _ in range(60):
        noise = 0.96 * random.normal(size=60)[read.subjects] + 0.28 * random.normal(size=len(read))
        found = scored((shift * read.values + noise)[:, None], read).loc["auc"]
        n_covered += found["lower"] <= truth <= found["upper"]
        assert found["upper"] - found["lower"] < 0.35
    assert n_covered >= 53


def test_a_perfect_split_of_few_subjects_is_not_certain():
    read = histories(*study(12))
    found = scored(read.targets, read).loc["auc"]
    assert found["value"] == found["upper"] == 1
    assert 0.5 < found["lower"] < 0.8
