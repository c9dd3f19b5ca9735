from pathlib import Path

import pandas as pd
import pytest

from q2_lgtm.reports.network.comparison import write_comparison
from q2_lgtm.reports.network.viewer import write_network
from q2_lgtm.reports.taxa import feature_names
from q2_lgtm.reports.topics.contrasts import write_contrasts
from q2_lgtm.reports.topics.summary import write_summary
from q2_lgtm.results import storage
from q2_lgtm.results.network.findings import NetworkComparison
from tests.reports.made_up_network import network
from tests.reports.made_up_topics import topic_findings

STORED = Path(__file__).parents[1] / "stored"


def test_features_take_their_lowest_named_rank():
    taxonomy = pd.Series(
        {
            "greengenes": "k__Bacteria; g__Bacteroides; s__fragilis",
            "silva": "d__Bacteria; g__Blautia; s__uncultured_bacterium",
            "0123456789": "k__Bacteria; f__Lachnospiraceae; g__; s__",
            "abcdefghij": "k__Bacteria; f__Lachnospiraceae",
            "unknown": "Unassigned",
        }
    )
    ids = [*taxonomy.index, "k__Bacteria|s__Prevotella_copri", "PWY_1: a; b"]
    assert feature_names(ids, taxonomy).tolist() == [
        "Bacteroides fragilis",
        "Blautia",
        "Lachnospiraceae (01234567)",
        "Lachnospiraceae (abcdefgh)",
        "unknown",
        "Prevotella copri",
        "PWY_1: a; b",
    ]


@pytest.mark.parametrize(
    ("lineage", "name"),
    [
        ("k__Fungi;g__Mucor;s__Mucor_hiemalis;sh__SH1227742.10FU", "Mucor hiemalis"),
        ("k__Fungi;o__Helotiales;f__Helotiales_fam_Incertae_sedis", "Helotiales"),
        ("d__Bacteria; f__Ruminococcaceae; g__Incertae_Sedis; s__human_gut", "Ruminococcaceae"),
        ("d__Bacteria; g__Blautia; s__gut_metagenome", "Blautia"),
        ("d__Bacteria; o__Gammaproteobacteria_Incertae_Sedis; f__Unknown_Family", "Bacteria"),
        ("D_0__Bacteria;D_5__Blautia;Ambiguous_taxa", "Blautia"),
        ("D_0__Bacteria;D_5__Blautia;D_6__mouse gut metagenome", "Blautia"),
        ("d__Bacteria;g__Blautia;__", "Blautia"),
        ("d__Bacteria;s__Escherichia coli;s1__Escherichia coli K-12", "Escherichia coli K-12"),
        ("d__Bacteria;p__Bacillota;c__containing g__Negativibacillus", "Bacillota"),
        ("d__Bacteria;g__Blautia;s__Unspecified;ssp__Unspecified", "Blautia"),
        ("k__Bacteria|s__Bacteroides_ovatus|t__SGB1871", "Bacteroides ovatus SGB1871"),
        ("k__Bacteria|s__GGB9342_SGB14306|t__SGB14306", "GGB9342 SGB14306"),
        ("g__Bacteroides.s__Bacteroides_ovatus.t__SGB1871", "Bacteroides ovatus SGB1871"),
        ("d__Unclassified", "Unclassified reads"),
    ],
)
def test_a_databases_placeholders_and_codes_are_not_names(lineage, name):
    assert feature_names(["0"], pd.Series({"0": lineage})).item() == name
    assert feature_names([lineage], None).item() == name


def reports():
    """Each one's writer, its results, and a feature of theirs."""
    topics = topic_findings()
    compared = storage.load(NetworkComparison, STORED / "NetworkComparison-1")
    return [
        (write_summary, [topics.analysis], "f29"),
        (write_contrasts, [topics.model, topics.contrasts, ()], "f29"),
        (write_network, [network()], "taxa 3"),
        (write_comparison, [compared], compared.table["target"].iloc[0]),
    ]


def test_a_report_says_when_the_taxonomy_matches_no_feature(tmp_path):
    for write, results, feature in reports():
        for known in (feature, "another"):
            write(tmp_path, *results, pd.Series({known: "g__Blautia"}))
            page = (tmp_path / "index.html").read_text("utf-8")
            assert ("<li>The taxonomy was not used" in page) == (known != feature), write


def test_rankings_say_when_the_taxonomy_matches_no_feature(tmp_path):
    from qiime2 import Artifact, Metadata
    from qiime2.plugins.lgtm import actions

    study = actions.simulate(n_subjects=12, n_features=12)
    taxa = pd.Series(["g__Blautia"], pd.Index(["ASV1"], name="Feature ID"), name="Taxon")
    given = study.table, study.metadata.view(Metadata), "subject", "group"
    taxonomy = Artifact.import_data("FeatureData[Taxonomy]", taxa)
    actions.rank_features(*given, taxonomy, n_folds=2).visualization.export_data(tmp_path)
    assert "<li>The taxonomy was not used" in (tmp_path / "index.html").read_text("utf-8")
