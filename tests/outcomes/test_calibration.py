import numpy as np
import pytest
from scipy.special import expit

from q2_lgtm.outcomes.calibration import calibrated, fit_calibration
from q2_lgtm.results.outcomes.model import Outcome

GROUPS, NUMBER = Outcome("group", ("a", "b")), Outcome("number", ())


@pytest.mark.parametrize("outcome", [GROUPS, NUMBER])
def test_a_useless_score_of_few_subjects_keeps_its_order_and_stays_near_the_base_rate(outcome):
    scores = np.repeat(np.linspace(-1, 1, 6), 2)[None, :, None]
    targets = np.tile([0.0, 1.0], 6)[:, None]
    predicted = calibrated(scores, fit_calibration(scores, targets, outcome, 12), outcome)
    assert (np.diff(predicted[::2, 0]) > 0).all()
    assert np.mean((predicted - targets) ** 2) < 1.025 * targets.var()


def test_a_clear_signal_gets_its_true_probabilities():
    random = np.random.default_rng(0)
    scores = random.normal(size=(1, 4000, 1))
    truth = expit(1.5 * scores[0] - 1)
    targets = (random.random(truth.shape) < truth).astype(float)
    predicted = calibrated(scores, fit_calibration(scores, targets, GROUPS, 4000), GROUPS)
    assert predicted == pytest.approx(truth, abs=0.04)
