from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from q2_lgtm.reports.topics.selection import write_selection
from q2_lgtm.results.topic_model import topic_ids
from q2_lgtm.results.topics.selection import TopicTrials
from q2_lgtm.topics.selection.rules import select
from tests.browser import HOSTILE, svg_texts


def selection_of(explained):
    counts, rng = np.arange(1, len(explained) + 1), np.random.default_rng(0)
    measures = dict.fromkeys(("nll", "diversity", "split_distance", "seed_distance"), 0.5)
    table = pd.DataFrame({"n_topics": counts, "explained": explained, **measures})
    topics = pd.concat(
        pd.DataFrame({"n_topics": count, "topic": topic_ids(count), "share": 1 / count})
        for count in counts
    ).assign(feature=HOSTILE, loading=0.4)
    loadings = rng.dirichlet(np.ones(9), len(topics))
    table["held_out_nll"] = 3 - table["explained"]
    return select([TopicTrials(table, topics, loadings, "subjects")])


def test_the_page_gives_the_count_its_reason_and_the_flow(tmp_path, open_report):
    write_selection(tmp_path, replace(selection_of([0, 0.7, 0.8, 0.9, 0.9]), notes=(HOSTILE,)))
    report = open_report(tmp_path).show_everything()
    for expected in ("Recommended: 4 topics.", "explains 90%", "elbow is at 2", HOSTILE):
        assert expected in report.text()
    assert "Distance between seeds" in svg_texts(report.download("#figure-topic-count-curves"))
    flow = report.download("#figure-topic-flow")
    assert any(text.startswith("Topic 4: =<img") for text in svg_texts(flow))
    assert report.page.locator("#figure-topic-flow .mark-rect path").count() == 15 + 4
    assert len(report.download("#table-topic-alignment").splitlines()) == 1 + 15


@pytest.mark.parametrize("explained", [[0.0], [0.0, 0.5]])
def test_a_range_that_ends_too_soon_says_so(explained, tmp_path, open_report):
    write_selection(tmp_path, selection_of(explained))
    assert "a higher max_topics" in open_report(tmp_path).text()


@pytest.mark.parametrize(
    ("gains", "said"),
    [
        ([20, 10, 3, 3, 2, 2], "less than 4% each. "),
        ([20, 10, 3, 4.4, 2, 2], "each on average, though the step to 5 topics gains 4.4%. "),
    ],
)
def test_what_is_said_of_further_topics_is_true_of_the_table(gains, said, tmp_path, open_report):
    write_selection(tmp_path, selection_of(np.cumsum([0, *gains]) / 100))
    text = open_report(tmp_path).show_everything().text()
    assert said in text
    assert f"{gains[3]:.1f}%" in text.split("Gain")[1]
    assert "nan" not in text.split()
