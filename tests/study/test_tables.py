import numpy as np
import pandas as pd
import pytest

from q2_lgtm.study import FittedFeatures, InputError, read_new_table, read_profiles, read_table
from q2_lgtm.study import table as table_module

LINEAGES = [
    "k__B|p__Firm|g__Blautia|s__obeum",
    "k__B|p__Firm|g__Blautia|s__wexlerae",
    "k__B|p__Firm|g__Dorea|s__longicatena",
    "k__B|p__Prot|g__Escherichia|s__coli",
]


def frame(table):
    return pd.DataFrame(table.values.toarray().T, table.feature_ids, table.sample_ids)


def assert_proportions_of(table, counts):
    np.testing.assert_allclose(frame(table).loc[counts.index], counts / counts.sum(), atol=1e-6)
    assert len(table.feature_ids) == len(counts)


def every_rank(species):
    lineages = species.index.str.split("|")
    ranks = [species.groupby(lineages.str[:depth].str.join("|")).sum() for depth in range(1, 5)]
    strains = species.iloc[:2].rename(lambda name: f"{name}|t__SGB1")
    return pd.concat([*ranks, strains])


@pytest.mark.parametrize("total", [1, 100, 1e6])
def test_any_scale_gives_proportions(counts, as_biom, total):
    table = read_profiles(as_biom(counts / counts.sum() * total))
    assert_proportions_of(table, counts)
    assert table.notes == ()


def test_order_of_rows_and_columns_changes_no_bit(read, counts, metadata):
    shuffled = read(metadata.iloc[::-1, ::-1], counts.iloc[[2, 0, 3, 1], ::-1])
    assert (shuffled.profiles != read().profiles).nnz == 0
    assert list(shuffled.feature_ids) == list(counts.index)
    pd.testing.assert_frame_equal(shuffled.visits.frame, read().visits.frame)


def test_the_callers_table_is_unchanged(counts, as_biom):
    table = as_biom(counts)
    read_profiles(table)
    assert table == as_biom(counts)


def test_percentages_short_of_100_are_rescaled_with_a_note(counts, as_biom):
    percent = counts / counts.sum() * 100
    percent["s03"] *= 0.6
    table = read_profiles(as_biom(percent))
    assert_proportions_of(table, counts)
    assert "1 sample summed to less than 100 (the least to 60)" in table.notes[0]


def test_features_may_be_called_na(counts, as_biom):
    counts.index = ["NA", "None", "nan", "unclassified"]
    assert_proportions_of(read_profiles(as_biom(counts)), counts)


def test_empty_features_are_left_out(counts, as_biom):
    table = read_profiles(as_biom(counts.reindex(["a", "w", "x", "xx", "y", "z"], fill_value=0)))
    assert_proportions_of(table, counts)
    assert table.notes == ("Left out 2 features found in no sample of the table.",)


@pytest.mark.parametrize(
    "rename",
    [str, lambda name: name.replace("|", "; "), lambda name: name.split("|", 1)[-1]],
    ids=["pipes", "semicolons", "no kingdom"],
)
def test_all_ranks_of_metaphlan_give_the_species(counts, as_biom, rename):
    species = (counts / counts.sum() * 80).set_axis(LINEAGES)
    stacked = every_rank(species).round(5)
    stacked.loc["UNCLASSIFIED"] = 20
    table = read_profiles(as_biom(stacked.rename(rename)))
    assert_proportions_of(table, species.rename(rename))
    assert "Left out 1 row of the table for reads" in table.notes[0]
    assert "Left out 8 rows of the table at ranks other than species" in table.notes[1]


def test_reads_named_at_different_ranks_are_all_kept(counts, as_biom):
    counts.index = ["k__B;f__L", "k__B;f__L;g__Blautia", "k__B;f__L;g__Dorea", "k__B"]
    assert_proportions_of(read_profiles(as_biom(counts)), counts)


def test_humann_strata_give_way_to_their_totals(counts, as_biom):
    totals = counts.set_axis([f"PWY-{number}: a pathway" for number in range(4)])
    rest = pd.DataFrame(900.0, ["UNMAPPED", "UNINTEGRATED"], counts.columns)
    strata = [
        (part * share).rename(lambda name, taxon=taxon: f"{name}|{taxon}")
        for part in (totals.iloc[:3], rest.iloc[1:])
        for taxon, share in (("g__Dorea.s__Dorea_longicatena", 0.3), ("unclassified", 0.2))
    ]
    assert_proportions_of(read_profiles(as_biom(pd.concat([rest, totals, *strata]))), totals)
    alone = pd.concat(strata[:2])
    assert_proportions_of(read_profiles(as_biom(alone)), alone)


def test_intensities_stay_as_they_are_whatever_their_names(counts, as_biom):
    counts.index = ["PC 34:1", "PC 34:1|PC 16:0_18:1", "butyrate", "urate"]
    np.testing.assert_array_equal(frame(read_table(as_biom(counts))), counts)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (-1.5, "negative values, such as -1.5, in 1 sample: 's04'. .* not CLR"),
        (np.nan, "missing or infinite values, such as nan, in 1 sample: 's04'"),
        (np.inf, "missing or infinite"),
    ],
)
@pytest.mark.parametrize("reader", [read_table, read_profiles])
def test_bad_cells_are_refused(counts, as_biom, reader, value, message):
    counts["s04"] = float(value)
    with pytest.raises(InputError, match=message):
        reader(as_biom(counts))


@pytest.mark.parametrize("limit", ["MAX_SAMPLES", "MAX_FEATURES", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(counts, as_biom, monkeypatch, limit):
    monkeypatch.setattr(table_module, limit, 3)
    with pytest.raises(InputError, match="the limit is 3"):
        read_table(as_biom(counts))


def test_unmatched_ids_are_shown_from_both_sides(read, counts):
    with pytest.raises(InputError, match=r"12 of the 12 samples.*'s00_profile'.*12 rows.*'s00'"):
        read(counts=counts.add_suffix("_profile"))


def test_a_transposed_table_is_named_as_such(read, counts):
    counts.loc["z"] = 0
    with pytest.raises(
        InputError, match=r"transposed: 12 of its 12 features.*'s00'.*4 samples.*'w'"
    ):
        read(counts=counts.T)


def read_new_profiles(table, feature_ids):
    return read_new_table(table, FittedFeatures(feature_ids))


def test_new_samples_are_lined_up_with_the_models_features(counts, as_biom):
    counts.loc["x"] = 1
    table = read_new_profiles(as_biom(counts), pd.Index(["z", "v", "y", "w"]))
    assert list(table.feature_ids) == ["z", "v", "y", "w"]
    assert_proportions_of(table, counts.reindex(table.feature_ids, fill_value=0))
    assert "Left out 1 feature of the table that the model never saw" in table.notes[0]


def test_new_samples_with_all_ranks_match_a_model_of_species(counts, as_biom):
    species = counts.set_axis(LINEAGES)
    assert_proportions_of(read_new_profiles(as_biom(every_rank(species)), species.index), species)


def test_new_samples_that_the_model_barely_knows_are_refused(counts, as_biom):
    with pytest.raises(InputError, match=r"knows 1 of the 4 features.*'x'.*model has 'w', 'X'"):
        read_new_profiles(as_biom(counts), pd.Index(["w", "X", "Y", "Z"]))
    counts["s07"] = [0, 0, 0, 5]
    with pytest.raises(InputError, match="no feature of 1 sample in the table: 's07'"):
        read_new_profiles(as_biom(counts), pd.Index(["w", "x", "y"]))


def stacked(leaves):
    """A row for every ancestor of these rows, too."""
    rows = {}
    for lineage, reads in leaves.iterrows():
        for depth in range(lineage.count("|") + 1):
            name = "|".join(lineage.split("|")[: depth + 1])
            rows[name] = rows.get(name, 0) + reads
    return pd.DataFrame(rows).T


@pytest.mark.parametrize(
    "odd",
    ["d__E|k__Metazoa|p__Chor|g__Homo|s__sapiens", "k__B|s__unplaced", "k__B|x__clade|g__G|s__x"],
)
def test_a_lineage_that_skips_or_adds_a_rank_changes_nothing(counts, as_biom, odd):
    species = counts.set_axis([*LINEAGES[:3], odd])
    table = stacked(species)
    table.loc["unclassified"] = 7
    table.loc[f"{LINEAGES[0]}|s__obeum subsp. one"] = 1
    assert_proportions_of(read_profiles(as_biom(table)), species)


def test_one_species_among_genera_leaves_a_table_of_genera(counts, as_biom):
    genera = counts.set_axis([f"k__B|p__P|g__G{number}" for number in range(4)])
    table = stacked(genera)
    table.loc["k__B|p__P|g__G0|s__x"] = 1
    assert_proportions_of(read_profiles(as_biom(table)), genera)


def test_ranks_without_their_lineages_give_the_species(counts, as_biom):
    species = counts.set_axis(LINEAGES)
    table, species = (t.rename(lambda n: n.split("|")[-1]) for t in (stacked(species), species))
    assert_proportions_of(read_profiles(as_biom(table)), species)


@pytest.mark.parametrize("taxon", ["s__Dorea_x.t__SGB1871", "g__Dorea", "g__D.s__D_x.t__SGB1"])
def test_strata_of_any_rank_and_unmapped_reads_are_left_out(counts, as_biom, taxon):
    genes = counts.add_prefix("UniRef90_", axis=0)
    table = pd.concat([genes, genes.add_suffix(f"|{taxon}", axis=0)])
    table.loc["READS_UNMAPPED"] = 3e6
    assert_proportions_of(read_profiles(as_biom(table)), genes)


def test_brackens_unclassified_reads_are_named_but_otu_0_is_not(counts, as_biom):
    table = read_profiles(as_biom(counts.set_axis(["0", "562", "816", "1263"])))
    assert f"unclassified reads: {(counts.iloc[0] / counts.sum()).mean():.0%}" in table.notes[0]
    assert read_profiles(as_biom(counts.set_axis(["0", "1", "2", "5"]))).notes == ()


def test_a_topics_main_feature_is_named_where_a_new_table_lacks_it(counts, as_biom):
    loadings = np.array([[0.5, 0.48, 0.01, 0.01], [0.3, 0.05, 0.01, 0.64]])
    fitted = FittedFeatures(counts.index, loadings=loadings)
    (note,) = read_new_table(as_biom(counts.drop("z")), fitted).notes
    assert "lacks 64% of topic 2: 'z'" in note
    assert read_new_table(as_biom(counts.drop("y")), fitted).notes == ()
