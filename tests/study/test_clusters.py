import numpy as np
import pytest

from q2_lgtm.study import InputError, read_new_visits, read_numbers


@pytest.fixture
def caged(metadata):
    return metadata.assign(cage=np.repeat([10.0, 2.0, 10.0, 2.0], 3))


def test_clusters_are_the_named_column_or_else_subjects(read, caged):
    visits = read(caged, cluster="cage").visits
    assert list(visits.clusters) == [1, 1, 1, 0, 0, 0] * 2
    assert list(visits.subset(visits.clusters == 1).clusters) == [0] * 6
    for cluster in (None, "subject"):
        visits = read(caged, cluster=cluster).visits
        assert list(visits.clusters) == list(visits.subjects)


def test_new_metadata_needs_no_cluster(read, caged, metadata):
    new = read_new_visits(metadata, read(caged, cluster="cage").visits)
    assert list(new.clusters) == list(new.subjects)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["x"] * 6 + ["y"] * 5 + [np.nan], "blank in rows of 1 subject: 'd'"),
        (["x"] * 6 + ["y"] * 3 + ["NA"] * 3, "blank in rows of 1 subject: 'd'"),
        (["x"] * 5 + ["y"] * 7, "changes over time for 1 subject: 'b'"),
        (["x"] * 12, "same for every subject"),
    ],
)
def test_unusable_clusters_are_refused(read, metadata, cells, message):
    with pytest.raises(InputError, match=message):
        read(metadata.assign(cage=cells), cluster="cage")


def test_a_cluster_is_no_covariate(read):
    with pytest.raises(InputError, match="another role"):
        read(cluster="diet", covariates=("diet",))


@pytest.mark.parametrize(("until", "message"), [(-1, "no sample in"), (6, "no sample after")])
def test_a_baseline_has_samples_on_both_sides(read, until, message):
    assert read(baseline_until=0).visits.columns.baseline_until == 0
    with pytest.raises(InputError, match=message):
        read(baseline_until=until)


def test_a_further_numeric_column_is_read_in_the_samples_order(metadata):
    metadata["load"], notes = ["NA", *map(str, range(1, 12))], []
    numbers = read_numbers(metadata, "load", metadata.index[[5, 0, 2]], notes)
    np.testing.assert_equal(numbers, [5, np.nan, 2])
    assert notes == ["Read 'NA' in column 'load' as blank (1 sample)."]
