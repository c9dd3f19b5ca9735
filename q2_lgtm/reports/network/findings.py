"""A network's findings in plain words."""

from collections import Counter
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from q2_lgtm.reports.page import rich
from q2_lgtm.reports.wording import listed, number, percent
from q2_lgtm.results.network.model import (
    LAGGED,
    SAME_SLICE,
    SELF,
    YES,
    DynamicBayesianNetwork,
)
from q2_lgtm.results.network.parts import LAYERS, PHENOTYPE
from q2_lgtm.study.errors import counted

FEW = 5  # credible edges, up to which the smallest detectable effect is stated
NAMED, MOST_COMPARISONS = 3, 5  # edges, and levels or covariates, that one finding spells out
_UNITS = (
    " Sizes are in standard deviations, given the target's other edges. More of a taxon or pathway "
    "means more relative to the others."
)
ASSOCIATIONS = (
    "Edges are associations, not causes: something unmeasured, such as diet or a drug, can move "
    "both ends of an edge."
)
POOLED = (
    "The dynamics are pooled over subjects, as published. Stable differences between subjects then "
    "look like edges, and many of these edges may be false. dynamics=within removes them."
)


def findings(network: DynamicBayesianNetwork, edges: pd.DataFrame) -> list[str]:
    """`edges` has a row for each edge and level, from `by_level`."""
    links = network.table[network.table["kind"] != SELF]
    n_credible = (links["credible"] == YES).sum()
    items: list[str] = [
        rich(
            "<b>{} between different variables {} credible</b>, of {:,} learnt (false discovery "
            "rate {}).{}",
            counted(n_credible, "edge") if n_credible else "No edge",
            "are" if n_credible > 1 else "is",
            len(links),
            percent(network.settings.fdr),
            _UNITS if n_credible else "",
        )
    ]
    credible = edges[edges["credible"] == YES]
    credible = credible.sort_values("coefficient", key=abs, ascending=False, kind="stable")
    for (heading, rows), (_, families) in zip(
        _groups(credible), _groups(network.kinds), strict=True
    ):
        if families["n_candidates"].sum():
            items.append(rich("<b>{}:</b> {}", heading, _summary(rows, families)))
    for edge in credible[credible["target_layer"] == PHENOTYPE].itertuples():
        items.append(
            rich(
                "<b>Into the phenotype:</b> {} goes with {} (Cramér's V {}).",
                *(edge.source_name, edge.target_name, number(edge.coefficient, 2)),
            )
        )
    if (n_own := network.kinds.loc[network.kinds["kind"] == SELF, "n_candidates"].sum()) > 0:
        own = credible.loc[credible["kind"] == SELF, "coefficient"]
        sizes = f" ({_signs(own)}; median {signed(own.median())})" if len(own) else ""
        items.append(
            rich(
                "<b>Self-edges:</b> {:,} of {} credibly depend on their own value at the previous "
                "visit{}.",
                len(own),
                counted(int(n_own), "feature"),
                sizes,
            )
        )
    return items


def signed(coefficient: float) -> str:
    return f"{coefficient:+.2f}".replace("-", "−")


def _groups(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    rows = rows[rows["target_layer"].isin(LAYERS)]
    of_features, kind = rows["source_layer"].isin(LAYERS), rows["kind"]
    of_phenotype = rows["source_layer"] == PHENOTYPE
    return [
        ("From the phenotype", rows[of_phenotype]),
        ("From covariates", rows[~of_features & ~of_phenotype]),
        ("At the same visit", rows[of_features & (kind == SAME_SLICE)]),
        ("From one visit to the next (lagged)", rows[of_features & (kind == LAGGED)]),
    ]


def _summary(credible: pd.DataFrame, families: pd.DataFrame) -> Markup:
    """Of one group of edges. The largest of the `credible` come first."""
    is_untestable = families["smallest_effect"].isna() & (families["n_credible"] == 0)
    tested, count, sentences = families[~is_untestable], credible.index.nunique(), []
    if len(tested):
        sentences.append(
            f"{f'{count:,}' if count else 'none'} of {tested['n_candidates'].sum():,.0f} possible "
            f"edges {'are' if count > 1 else 'is'} credible{_by_layer(credible, families)}."
        )
    of_features = credible["source_layer"].isin(LAYERS).any()
    if of_features:
        sentences.append(_between_features(credible))
    effects = tested["smallest_effect"].dropna()
    if count <= FEW and len(effects):
        sizes = dict.fromkeys(number(size, 2) for size in (effects.min(), effects.max()))
        sentences.append(
            f"The smallest effect that this study would find reliably is {' to '.join(sizes)} "
            "standard deviations; weaker edges are often missed."
        )
    if is_untestable.any():
        pairs = dict.fromkeys(map(_layer_pair, families[is_untestable].itertuples()))
        sentences.append(
            f"{'Some edges' if len(tested) else 'edges'} {listed(pairs)} can't be tested in this "
            "study, so their absence says nothing."
        )
    if count and not of_features:
        sentences.append(_from_variables(credible))
    return Markup(" ").join(sentences)


def _layer_pair(row: Any) -> str:
    source = "the phenotype" if row.source_layer == PHENOTYPE else row.source_layer
    if source == row.target_layer:
        return f"among {source}"
    return f"from {source} to {row.target_layer}"


def _by_layer(credible: pd.DataFrame, families: pd.DataFrame) -> str:
    edges = credible[~credible.index.duplicated()]
    if len(edges) < 2 or len(set(map(_layer_pair, families.itertuples()))) == 1:
        return ""
    counts = Counter(
        _layer_pair(edge) if edge.source_layer in LAYERS else f"to {edge.target_layer}"
        for edge in edges.itertuples()
    )
    if len(counts) == 1:
        return f", all {next(iter(counts))}"
    return f": {listed(f'{count:,} {pair}' for pair, count in counts.most_common())}"


def _between_features(credible: pd.DataFrame) -> Markup:
    largest = Markup("; ").join(
        rich(
            "more <i>{}</i> {} {} <i>{}</i> ({})",
            edge.source_name,
            "precedes" if edge.lag else "goes with",
            "less" if edge.coefficient < 0 else "more",
            edge.target_name,
            signed(edge.coefficient),
        )
        for edge in credible.head(NAMED).itertuples()
    )
    if len(credible) == 1:
        return rich("In it, {}.", largest)
    return rich("Of these, {}. The largest: {}.", _signs(credible["coefficient"]), largest)


def _signs(coefficients: pd.Series) -> str:
    signs = np.where(coefficients < 0, "negative", "positive")
    (sign, count), *other = Counter(signs).most_common()
    if not other:
        return f"all are {sign}" if count > 1 else f"it is {sign}"
    return f"{count:,} {'are' if count > 1 else 'is'} {sign} and {other[0][1]:,} {other[0][0]}"


def _from_variables(credible: pd.DataFrame) -> Markup:
    """A clause for each comparison, for those that have the largest effects."""
    comparisons = credible.groupby(["source_name", "level", "reference"], sort=False, dropna=False)
    clauses = [_comparison(rows) for _, rows in islice(comparisons, MOST_COMPARISONS)]
    if (n_more := comparisons.ngroups - len(clauses)) > 0:
        clauses.append(rich("The figure has {}.", counted(n_more, "more comparison")))
    return Markup(" ").join(rich("<br>{}", clause) for clause in clauses)


def _comparison(rows: pd.DataFrame) -> Markup:
    """One level's estimates, over all features whose edge from its column is credible."""
    first = rows.iloc[0]
    source = rich("With a higher <b>{}</b>", first["source_name"])
    if pd.notna(first["reference"]):
        source = rich(
            "With <b>{}</b> “{}”, against “{}”", *first[["source_name", "level", "reference"]]
        )
    sides = rows.groupby(np.where(rows["coefficient"] < 0, "lower", "higher"), sort=False)
    clauses = [_side(word, side) for word, side in sorted(sides, key=lambda side: -len(side[1]))]
    return rich("{}: {}.", source, Markup(", and ").join(clauses))


def _side(word: str, rows: pd.DataFrame) -> Markup:
    name, size = rows.iloc[0][["target_name", "coefficient"]]
    if len(rows) == 1:
        return rich("<i>{}</i> is {} ({})", name, word, signed(size))
    return rich(
        "{:,} features are {}, above all <i>{}</i> ({})", len(rows), word, name, signed(size)
    )
