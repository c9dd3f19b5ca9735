"""The rows and the parents that each kind of edge is learnt from."""

import numpy as np
import pandas as pd
import pytest

from q2_lgtm.study import InputError


def test_each_kind_of_edge_uses_every_row_that_it_can(network, simulated):
    def weeks(layer):
        visits = simulated.metadata.loc[simulated.tables[layer].ids()]
        return visits.assign(before=visits.groupby("subject")["week"].shift())

    kinds = network.kinds.set_index(["source_layer", "target_layer", "lag", "kind"])["n_rows"]
    assert kinds["taxa", "taxa", 1, "lagged"] == 60 * 7
    assert kinds["metabolites", "taxa", 1, "lagged"] == (weeks("metabolites")["week"] < 14).sum()
    n_short = len(weeks("pathways").query("week - before <= 4"))
    assert kinds["taxa", "pathways", 0, "same slice"] == n_short
    layers = network.layers.set_index("layer")
    assert layers.loc["pathways", "n_long_gaps"] == len(weeks("pathways")) - 60 - n_short > 0


@pytest.mark.parametrize("dynamics", ["within", "pooled"])
def test_covariates_with_blanks_point_at_the_features_that_they_move(
    fit, frames, simulated, dynamics
):
    rng, metabolites = np.random.default_rng(0), frames["metabolites"]
    diet = pd.Series(rng.choice(["fish", "meat", "vegan"], 480), simulated.metadata.index)
    dose = pd.Series(rng.normal(size=480), diet.index)
    metabolites.loc["metabolite_003"] *= np.exp(-1.5 * (diet == "vegan"))
    metabolites.loc["metabolite_004"] *= np.exp(0.8 * dose)
    metadata = simulated.metadata.assign(diet=diet.mask(rng.random(480) < 0.2), dose=dose)
    edges = fit(frames, metadata, ("diet", "dose"), dynamics=dynamics).table
    found = edges.query("source in ('diet', 'dose') and q_value < 0.01").set_index("source")
    assert found["target"].to_dict() == {"diet": "metabolite_003", "dose": "metabolite_004"}
    assert found.loc["diet", "level"] == "vegan"
    assert found.loc["diet", "coefficient"] < 0 < found.loc["dose", "coefficient"]
    n_transitions = edges.query("target_layer == 'metabolites'")["n_rows"].max()
    assert found.loc["diet", "n_rows"] < 0.9 * n_transitions


def test_pooled_dynamics_take_intercepts_for_persistence_and_time_for_a_node(fit):
    rng = np.random.default_rng(0)
    metadata = pd.DataFrame(
        {"subject": np.repeat(range(40), 6), "week": np.tile(range(6), 40)}
    ).rename(str)
    values = rng.normal(size=(3, 240)) + 1.5 * rng.normal(size=(3, 40)).repeat(6, axis=1)
    values[0] += metadata["week"]
    tables = {"metabolites": pd.DataFrame(np.exp(values), list("abc"), metadata.index)}
    within, pooled = (fit(tables, metadata, dynamics=d).table for d in ("within", "pooled"))
    assert within["coefficient"].abs().max() < 0.2
    assert pooled.query("kind == 'self'")["coefficient"].min() > 0.4
    assert pooled.query("source == 'week'")["target"].tolist() == ["a"]


def test_layers_that_share_no_visits_are_refused_and_few_are_noted(fit, frames, simulated):
    later = simulated.metadata.rename("lc_{}".format).assign(week=lambda m: m["week"] + 1)
    tables = {"taxa": frames["taxa"], "metabolites": frames["metabolites"].add_prefix("lc_")}
    with pytest.raises(InputError, match="No metabolites sample has the subject and time"):
        fit(tables, pd.concat([simulated.metadata, later]))
    later.loc[later["subject"] == "subject_001", "week"] -= 1
    metadata = pd.concat([simulated.metadata, later])
    assert any(
        "No edges of the kind taxa:metabolites:0" in note for note in fit(tables, metadata).notes
    )
    with pytest.raises(InputError, match="'taxa:metabolites:0' can't be met: only"):
        fit(tables, metadata, edge_rules=("taxa:metabolites:0",))
