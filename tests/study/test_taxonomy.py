import pandas as pd
import pytest

from q2_lgtm.study.taxonomy import taxa_at


@pytest.mark.parametrize(
    ("lineage", "genus"),
    [
        ("k__Bacteria; f__Bacteroidaceae; g__Bacteroides; s__", "g__Bacteroides"),
        ("k__Bacteria|f__Bacteroidaceae|g__Bacteroides|s__Bacteroides_dorei", "g__Bacteroides"),
        ("Bacteria; Firmicutes; Bacilli; Bacillales; Bacillaceae; Bacillus", "g__Bacillus"),
        ("D_0__B;D_1__F;D_2__B;D_3__B;D_4__Bacillaceae;D_5__Bacillus", "g__Bacillus"),
        ("k__Bacteria; f__Lachnospiraceae; g__", None),
        ("d__Bacteria; f__Lachnospiraceae; g__uncultured", None),
        ("k__Bacteria|f__Lachnospiraceae|g__Lachnospiraceae_noname", None),
        ("Bacteria; Bacteroidetes; Bacteroidales; Odoribacteraceae; Odoribacter", "g__Odoribacter"),
        ("Unassigned", None),
    ],
)
def test_a_genus_is_read_only_where_one_is_named(lineage, genus):
    found = taxa_at(pd.Series([lineage, None]), "g")
    assert found.dropna().tolist() == ([genus] if genus else [])


def test_one_name_in_two_families_is_two_genera():
    lineages = pd.Series(["f__A; g__X; s__1", "f__A; g__X; s__2", "f__B; g__X"])
    assert taxa_at(lineages, "g").tolist() == ["g__X (A)", "g__X (A)", "g__X (B)"]
