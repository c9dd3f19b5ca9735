"""The commands of docs/preparing-data.md, on files as the profilers write them."""

import re
from pathlib import Path

import biom
import numpy as np
import pytest
import qiime2

from q2_lgtm.study import read_profiles, read_table

PAGE = Path(__file__).parents[1] / "docs" / "preparing-data.md"
FILES = {
    "metadata.tsv": "sample-id\tbody_site\n01\tgut\n02\tskin\n03\tgut\n",
    "metaphlan.tsv": (
        "#mpa_vJan21_CHOCOPhlAnSGB_202103\nclade_name\t01_profile\t02_profile\n"
        "UNCLASSIFIED\t20\t0\nk__B\t80\t100\nk__B|s__x\t60\t50\nk__B|s__y\t20\t50\n"
        "k__B|s__x|t__SGB1\t60\t50\nk__B|s__y|t__SGB2\t20\t50\n"
    ),
    "humann.tsv": (
        "# Pathway\t01_Abundance\t02_Abundance\nUNMAPPED\t90\t70\nP1: one\t6\t2\n"
        "P1: one|g__X.s__X_y\t5\t1\nP2: two\t2\t2\nP2: two|unclassified\t2\t2\n"
    ),
    "metabolites.csv": "sample,NA,urate\n01,0.75,0.25\n02,,7\n",
}


def test_the_commands_give_the_right_tables(shell, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)
    counts = biom.Table(np.array([[2000, 2000, 10]]), ["asv"], ["01", "02", "03"])
    qiime2.Artifact.import_data("FeatureTable[Frequency]", counts).save("asv.qza")
    counts = biom.Table(np.array([[5], [1], [3]]), ["0", "562", "816"], ["01"])
    qiime2.Artifact.import_data("FeatureTable[Frequency]", counts).save("bracken.qza")

    blocks = re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.S)
    shell("".join(code for language, code in blocks if language == "sh"), tmp_path)
    exec("".join(code for language, code in blocks if language == "python"), {})

    for name, read, samples, features, values in (
        ("gut", read_profiles, ["01"], ["asv"], [[1]]),
        (
            "taxa",
            read_profiles,
            ["01", "02"],
            ["k__B|s__x", "k__B|s__y"],
            [[0.75, 0.25], [0.5] * 2],
        ),
        ("classified", read_table, ["01"], ["562", "816"], [[1, 3]]),
        ("pathways", read_table, ["01", "02"], ["P1: one", "P2: two"], [[6, 2], [2, 2]]),
        ("metabolites", read_table, ["01", "02"], ["NA", "urate"], [[0.75, 0.25], [0, 7]]),
    ):
        table = read(qiime2.Artifact.load(f"{name}.qza").view(biom.Table))
        assert (list(table.sample_ids), list(table.feature_ids)) == (samples, features)
        np.testing.assert_allclose(table.values.toarray(), values)


@pytest.mark.parametrize(
    "suffix", ["_Abundance-RPKs", "_Abundance-CPM", "_Abundance-RELAB", "-CPM", "-RELAB"]
)
def test_humanns_sample_names_lose_their_units(shell, tmp_path, suffix):
    (tmp_path / "humann.tsv").write_text(FILES["humann.tsv"].replace("_Abundance", suffix))
    shell(re.search(r"^sed .*humann.tsv.*", PAGE.read_text(), re.M)[0], tmp_path)
    assert (tmp_path / "pathways.tsv").read_text().startswith("# Pathway\t01\t02\n")
