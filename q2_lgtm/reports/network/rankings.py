"""The report of features ranked against a phenotype."""

from pathlib import Path

import altair as alt
import pandas as pd

from q2_lgtm.reports.network.scores import all_scores, phenotype_blocks
from q2_lgtm.reports.page import Figure, Findings, Notes, Section, Table, rich, write_page
from q2_lgtm.reports.taxa import feature_names, taxonomy_notes
from q2_lgtm.reports.wording import listed, percent
from q2_lgtm.results.network.findings import BAYES_FACTOR_CUTS, RANKING_METHODS, FeatureRankings
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study.errors import counted

_N_DRAWN = 20


def write_rankings(
    folder: Path, rankings: FeatureRankings, scores: ModelScores, taxonomy: pd.Series | None
) -> None:
    table = rankings.table.assign(name=feature_names(rankings.table.index, taxonomy))
    stems = {method: method.replace("-", "_") for method in RANKING_METHODS}
    ranks = {f"{stem}_rank": f"Rank, {method}" for method, stem in stems.items()}
    table = table.iloc[table[list(ranks)].mean(axis=1).to_numpy().argsort(kind="stable")]
    headings = {"name": "Feature", "prevalence": "Prevalence", **ranks}
    shown = table.rename(columns=headings | {"log_bayes_factor": "Log Bayes factor"})
    shown = shown[[*headings.values(), "Log Bayes factor"]].reset_index(drop=True)
    counts = ", ".join(
        f"{(table['log_bayes_factor'] > cut).sum():,} above {cut}" for cut in BAYES_FACTOR_CUTS
    )
    accuracies = scores.table.query("metric == 'accuracy' and method in @RANKING_METHODS")
    best = (accuracies["value"] * accuracies["n"]).groupby(accuracies["method"]).sum().idxmax()
    sections = [
        Section(
            "Held-out subjects",
            [
                *phenotype_blocks(scores, best, f"The best of the four rankings, {best},"),
                "Each ranking's best features train a linear SVM, and are chosen anew without each "
                "fold's subjects. If none beats the majority, the order below is mostly chance.",
            ],
        ),
        Section(
            "Features",
            [
                Findings([rich("By mean rank, the best are {}.", listed(table["name"].head(5)))]),
                Notes(taxonomy_notes(table.index, taxonomy)),
                _best_features(table, stems),
                Table(
                    "rankings",
                    shown,
                    f"By mean rank. Of the log Bayes factors against the phenotype, {counts}.",
                    formats={"Prevalence": percent},
                    full=table,
                ),
            ],
        ),
        Section("Data", [Notes(rankings.notes), all_scores(scores)]),
    ]
    subtitle = (
        f"{counted(len(table), 'feature')} against {rankings.phenotype_column}, on subjects' means"
    )
    write_page(folder, "Features ranked against a phenotype", subtitle, sections)


def _best_features(table: pd.DataFrame, stems: dict[str, str]) -> Figure:
    best = pd.concat(
        pd.DataFrame({"method": method, "name": top["name"], "score": top[f"{stem}_score"]})
        for method, stem in stems.items()
        for top in [table.nsmallest(_N_DRAWN, f"{stem}_rank")]
    )
    chart = (
        alt.Chart(best)
        .mark_bar()
        .encode(
            x=alt.X("score:Q", title="Score"),
            y=alt.Y("name:N", title=None, sort="-x"),
            tooltip=["name:N", "score:Q"],
        )
        .properties(height=alt.Step(18))
    )
    caption = "The best features by one method, on all subjects."
    return Figure("best-features", chart, caption, choose={"method": "Method"})
