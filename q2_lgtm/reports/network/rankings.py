"""The report of features ranked against a phenotype."""

from pathlib import Path

import altair as alt
import pandas as pd

from q2_lgtm import __version__
from q2_lgtm.reports.network.scores import all_scores, phenotype_blocks
from q2_lgtm.reports.page import Figure, Findings, Notes, Section, Table, rich, write_page
from q2_lgtm.reports.references import cite, methods_section
from q2_lgtm.reports.taxa import feature_names, taxonomy_notes
from q2_lgtm.reports.wording import listed, number, percent
from q2_lgtm.results.network.findings import (
    BAYES_FACTOR_CUTS,
    GROUP_MEAN,
    RANKING_METHODS,
    FeatureRankings,
)
from q2_lgtm.results.network.parts import NetworkSettings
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
    means = {
        name: f"Mean, {name.removeprefix(GROUP_MEAN)}"
        for name in table
        if name.startswith(GROUP_MEAN)
    }
    headings = {"name": "Feature", "direction": "Direction", **means, "prevalence": "Prevalence"}
    headings |= {"log_bayes_factor": "Log Bayes factor", **ranks}
    shown = table[list(headings)].rename(columns=headings).reset_index(drop=True)
    as_mean = _as_share if rankings.compositional else number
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
                Findings(_findings(table, has_directions=bool(means))),
                Notes(taxonomy_notes(table.index, taxonomy)),
                _best_features(table, stems),
                Table(
                    "rankings",
                    shown,
                    "By mean rank. In a group's mean, each subject counts once. A direction is "
                    "mixed where the group with the highest mean has low logs, as when one "
                    "subject's bloom lifts it.",
                    formats={"Prevalence": percent} | dict.fromkeys(means.values(), as_mean),
                    full=table,
                ),
            ],
        ),
        Section("Data", [Notes(rankings.notes), all_scores(scores)]),
    ]
    if rankings.settings is not None:
        sections.append(methods_section(_methods(rankings, rankings.settings, scores)))
    subtitle = (
        f"{counted(len(table), 'feature')} against {rankings.phenotype_column}, on subjects' means"
    )
    write_page(folder, "Features ranked against a phenotype", subtitle, sections)


def _as_share(share: float) -> str:
    return f"{number(100 * share, 2)}%"


def _findings(table: pd.DataFrame, has_directions: bool) -> list[str]:
    names = table["name"] + " (" + table["direction"] + ")" if has_directions else table["name"]
    first, *others = BAYES_FACTOR_CUTS
    n_above = {cut: int((table["log_bayes_factor"] > cut).sum()) for cut in BAYES_FACTOR_CUTS}
    evidence = rich(
        "<b>No feature</b> has a log Bayes factor above {}, so none clearly differs on its own.",
        first,
    )
    if n_above[first]:
        evidence = rich(
            "The log Bayes factor is above {} for <b>{}</b>, {}.",
            first,
            counted(n_above[first], "feature"),
            listed(f"above {cut} for {n_above[cut]:,}" for cut in others),
        )
    return [rich("By mean rank, the best are {}.", listed(names.head(5))), evidence]


def _methods(
    rankings: FeatureRankings, settings: NetworkSettings, scores: ModelScores
) -> list[str]:
    scale = "centred log-ratios" if rankings.compositional else "logs"
    cluster = rankings.cluster_column
    units = "subjects" if cluster is None else f"clusters of {cluster}"
    return [
        f"The {counted(len(rankings.table), 'feature')} found in "
        f"{percent(settings.min_prevalence)} of samples or more were ranked against "
        f"{rankings.phenotype_column} with the QIIME 2 plugin q2-lgtm {__version__} (random seed "
        f"{settings.random_seed}).",
        f"Values became {scale}, with zeros set to a floor for each feature, and were averaged "
        "within each subject.",
        "The rankings were scikit-learn's chi-squared statistic, ANOVA F statistic, mutual "
        f"information and random forest importance {cite('dbn')}.",
        f"A linear support vector machine on each ranking's best {settings.n_features} features "
        f"was scored by {scores.table['fold'].nunique()}-fold cross-validation over {units}, with "
        "features filtered and ranked within each fold.",
        f"Log Bayes factors were those of a one-way ANOVA of the normal scores of {units}, under a "
        "unit-information g-prior, lowered where needed so that any feature passed "
        f"{BAYES_FACTOR_CUTS[0]} in at most one of twenty shuffles of the labels.",
    ]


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
