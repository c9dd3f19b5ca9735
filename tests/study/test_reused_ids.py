import pytest

from q2_lgtm.study import Columns, InputError, read_layers


@pytest.fixture
def reused(metadata):
    return metadata.assign(subject=list("111222") * 2)


@pytest.mark.parametrize("covariates", [("diet",), ()])
def test_animals_numbered_within_groups_get_the_remedy(read, reused, covariates):
    (note,) = read(reused, covariates=covariates).notes
    assert "different animals" in note
    assert "joining 'diet' and 'subject'" in note


def test_an_occasional_replicate_gets_no_note(read, metadata):
    metadata.loc["s01", "week"] = 0
    assert read().notes == ()


def test_a_network_does_not_average_groups_away(reused, counts, as_biom):
    with pytest.raises(InputError, match=r"joining 'diet' and 'subject'.*`allow_mixed_samples`"):
        read_layers({"taxa": as_biom(counts)}, reused, Columns("week", "subject", ("diet",)))
