"""A usage example, with the topic model's small simulated study as the pilot."""

from typing import Any

from q2_lgtm.plugin.topics.examples import run, study_inputs


def estimate_power(use: Any) -> None:
    pilot = study_inputs(use)
    del pilot["covariates"]
    plan = {"n_subjects": [12, 24], "n_visits": [3], "fold_changes": [4.0], "n_simulations": 10}
    outputs = {"power": "StudyPower", "visualization": "Visualization"}
    run(use, "estimate_power", outputs, **pilot, **plan)
