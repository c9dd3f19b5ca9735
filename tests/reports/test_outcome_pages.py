from q2_lgtm.reports.outcomes.predictions import write_predictions
from q2_lgtm.reports.outcomes.summary import write_summary
from tests.browser import HOSTILE, svg_texts
from tests.outcomes.made_up import analysed, study

COUNTS, METADATA = study()


def test_a_signal_is_told_in_the_users_own_words_and_names_no_subject(tmp_path, open_report):
    level, column, taxon = (f"{HOSTILE} {word}" for word in ("level", "column", "taxon"))
    metadata = METADATA.replace({"treated": level}).rename(columns={"group": column})
    counts = COUNTS.rename(columns={"taxon_03": taxon})
    _, predictions, _, findings = analysed(counts, metadata, ("sex",), outcome_column=column)
    write_summary(tmp_path / "fit", findings, None)
    report = open_report(tmp_path / "fit").show_everything()
    text = report.text(".findings")
    assert f"The microbiome predicts {column} better than chance." in text
    assert "The microbiome adds to the covariates." in text
    assert f"{taxon} (lower where {column} is control, most clearly at time" in text
    assert "Microbiome and covariates" in svg_texts(report.download("#figure-roc"))
    assert not [file for file in (tmp_path / "fit").glob("*.[ht]*") if "S01" in file.read_text()]

    write_predictions(tmp_path / "predictions", predictions)
    assert level in open_report(tmp_path / "predictions").text("#table-predictions")


def test_without_a_signal_the_page_says_so_and_names_no_feature(tmp_path, open_report):
    write_summary(tmp_path, analysed(COUNTS, METADATA, outcome_column="dose", until=2)[3], None)
    text = open_report(tmp_path).text()
    assert "up to time 2 does not predict dose detectably better than chance" in text
    assert "taxon_" not in (tmp_path / "index.html").read_text()


def test_a_horizon_is_compared_with_the_last_value(tmp_path, open_report):
    write_summary(tmp_path, analysed(COUNTS, METADATA, outcome_column="flare", horizon=0)[3], None)
    text = open_report(tmp_path).text(".findings")
    assert "are better than the last value alone" in text
    assert "taxon_05 (higher before flare is yes" in text
