import pytest

from q2_lgtm.network.edges.group_comparison import compare
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import InputError


def with_sites(simulated, n_sites):
    numbers = simulated.metadata["subject"].str[-3:].astype(int)
    return simulated.metadata.assign(site="site " + (numbers % n_sites).astype(str))


@pytest.mark.parametrize("n_sites", [2, 4])
def test_a_site_that_fixes_the_phenotype_is_named_and_takes_no_edge(
    fit, simulated, network, n_sites
):
    found = fit(
        simulated.tables, with_sites(simulated, n_sites), ("site",), phenotype_column="diagnosis"
    )
    found.validate()
    assert any("may as well be due to 'site'" in note for note in found.notes)
    assert found.table.drop(columns="support").equals(network.table.drop(columns="support"))


def test_a_site_that_fixes_the_groups_is_named_in_their_comparison(layered, simulated):
    study = layered(simulated.tables, with_sites(simulated, 2), ("site",), "diagnosis")
    settings = NetworkSettings(n_bootstraps=0, edge_rules=("covariates:taxa:0",))
    assert any("due to 'site'" in note for note in compare(study, settings, "diagnosis").notes)


def test_covariates_get_the_checks_of_any_study(fit, simulated):
    metadata = with_sites(simulated, 3).eval("centre = site")
    with pytest.raises(InputError, match="carry the same information"):
        fit(simulated.tables, metadata, ("site", "centre"))


def test_groups_of_a_phenotype_that_a_rule_names_can_be_compared(layered, simulated):
    study = layered(simulated.tables, simulated.metadata, (), "diagnosis")
    rules = ("phenotype:taxa:0", "taxa:taxa:1")
    settings = NetworkSettings("diagnosis", edge_rules=rules, n_bootstraps=0)
    assert set(compare(study, settings, "diagnosis").table["kind"]) == {"self", "lagged"}
