import numpy as np
import pytest

from q2_lgtm.study import (
    Columns,
    FittedFeatures,
    InputError,
    read_layers,
    read_new_table,
    read_study,
)

COLUMNS = Columns("week", "subject")


def test_depths_give_the_counts_back_in_the_order_of_visits(read, counts):
    study = read(counts=counts.iloc[:, ::-1]).subset(np.arange(3, 12))
    found = study.profiles.toarray() * study.depths[:, None]
    np.testing.assert_allclose(found, counts.T.loc[study.visits.sample_ids])


@pytest.mark.parametrize(
    "changed", [lambda c: c / c.sum(), lambda c: c + 0.5, lambda c: (c > c.min()) * 1.0]
)
def test_depths_are_unknown_unless_the_table_holds_counts(read, counts, changed):
    assert read(counts=changed(counts)).depths is None


def test_a_table_that_is_not_compositional_keeps_its_values(counts, metadata, as_biom):
    study = read_study(as_biom(counts), metadata, COLUMNS, compositional=False)
    np.testing.assert_array_equal(study.profiles.toarray(), counts.T)
    assert study.depths is None
    assert not study.layers[0].compositional


def test_layers_add_the_reads_of_repeats_and_have_none_without_an_assay(counts, metadata, as_biom):
    metadata.loc["s01", "week"] = 0  # a repeat of s00
    tables = {"taxa": counts.iloc[:, :-1], "metabolites": counts}
    study = read_layers({name: as_biom(t) for name, t in tables.items()}, metadata, COLUMNS)
    totals = counts.sum().to_numpy()
    np.testing.assert_array_equal(study.depths, [totals[:2].sum(), *totals[2:-1], 0])
    assert [layer.compositional for layer in study.layers] == [True, False]
    assert study.layers[1].depths is None


def test_a_selection_is_read_as_shares_of_the_whole_table(counts, as_biom):
    def read(*names):
        chosen = counts.reindex(names).index
        return read_new_table(as_biom(counts), FittedFeatures(chosen, is_selection=True))

    table = read("w", "v")
    np.testing.assert_allclose(table.values.toarray(), (counts / counts.sum()).T)
    assert "lacks 'v'" in table.notes[0]
    with pytest.raises(InputError, match="lacks 2 of the model's 3 features"):
        read("w", "v", "u")
