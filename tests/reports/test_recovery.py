import pandas as pd

from q2_lgtm.evidence.recovery import response_and_recovery
from q2_lgtm.reports.page import Findings, Section, write_page
from q2_lgtm.reports.recovery import recovery_findings, recovery_section
from tests.browser import HOSTILE
from tests.evidence.perturbed import as_study, perturbed


def recovery_of(name="drug", **settings):
    return response_and_recovery(as_study(*perturbed(**settings), name), {})


def test_sentences_give_times_on_the_axis_that_subjects_share():
    (shared,) = recovery_findings(recovery_of())
    (staggered,) = recovery_findings(recovery_of(stagger=3))
    assert "became “on” at day 6" in shared
    assert "came back within ordinary variation by day 10." in shared
    assert "came back within ordinary variation by 4 days after the start." in staggered


def test_no_verdict_is_given_without_a_change_or_a_yardstick():
    (sham,) = recovery_findings(recovery_of(course=[0]))
    (unjudged,) = recovery_findings(recovery_of(onset=1))
    assert "no change beyond ordinary variation" in sham
    assert "can&#39;t be told" in unjudged
    assert "back" not in sham + unjudged


def test_the_page_marks_the_phases_and_keeps_names_as_text(tmp_path, open_report):
    shares, metadata = perturbed(course=[0.8, 0.8, 0.8, 0.4])
    metadata[HOSTILE] = metadata["phase"].replace("drug", HOSTILE)
    recovery = response_and_recovery(as_study(shares, metadata, HOSTILE), {})
    section = recovery_section(recovery, pd.Series({"taxon0": "g__Klebsiella"}))
    opening = Section("Findings", [Findings(recovery_findings(recovery))])
    write_page(tmp_path, "Title", "", [opening, section])
    report = open_report(tmp_path).show_everything()
    assert f"After {HOSTILE} became “{HOSTILE}”" in report.text()
    assert "had not come back by the last visit, at day 19" in report.text()
    assert "1 taxon was still changed at the end." in report.text()
    assert "1 still higher: Klebsiella" in report.text()
    assert ">end</text>" in report.download("#figure-recovery-1")
