"""Studies in which the truth about the network's edges is known, and how a fit does on each."""

from dataclasses import dataclass, replace

import biom
import numpy as np
import pandas as pd

from q2_lgtm.network.edges.edge_table import edge_tables
from q2_lgtm.network.edges.group_comparison import compare
from q2_lgtm.network.edges.hypotheses import test_candidates
from q2_lgtm.network.fitting import fit_network
from q2_lgtm.network.inference.posterior import infer
from q2_lgtm.network.preparation.feature_selection import screen
from q2_lgtm.network.preparation.group_differences import log_bayes_factors
from q2_lgtm.network.preparation.layers import read_new_layers
from q2_lgtm.network.preparation.panel import prepare
from q2_lgtm.network.search.structure import Structure
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import Columns, Study, read_layers
from q2_lgtm.study.grouping import centred, means
from q2_lgtm.study.subject_groups import with_group

COLUMNS = Columns("week", "subject")
N_TAXA, N_PLANTED, PLANTED_SIZE = 40, 8, 0.4


def learn(tables, metadata, **settings):
    settings = NetworkSettings(**{"n_features": 200} | settings)
    study = read_layers(tables, metadata, with_group(COLUMNS, settings.phenotype_column))
    return Structure(prepare(study, settings))


def named_edges(structure):
    edges = edge_tables(structure)[0]
    names = [name for layer in structure.panel.layers for name in layer.logs.feature_ids]
    names = np.array(names + [variable.name for variable in structure.panel.variables])
    rows = structure.panel.numbering.to_rows
    return edges.assign(**{end: names[rows(edges[end])] for end in ("source", "target")})


def keys(edges):
    return set(zip(edges["source"], edges["target"], edges["lag"], strict=True))


@dataclass(frozen=True)
class Series:
    """The most prevalent taxa of a cohort, with one sample a visit."""

    values: np.ndarray
    subjects: np.ndarray
    times: np.ndarray

    @classmethod
    def of(cls, study: Study) -> "Series":
        subjects, times = study.visits.subjects, study.visits.times
        kept = np.r_[True, (np.diff(subjects) != 0) | (np.diff(times) != 0)]
        prevalent = np.argsort(-study.profiles.getnnz(axis=0), kind="stable")[:N_TAXA]
        values = study.profiles[:, prevalent].toarray()
        kept &= values.any(axis=1)
        return cls(values[kept], subjects[kept], times[kept])

    def study(self, names):
        ids = pd.Index([f"sample_{row}" for row in range(len(self.times))], name="id")
        metadata = pd.DataFrame({"subject": self.subjects, "week": self.times}, ids)
        return {"taxa": biom.Table(self.values.T, names, ids)}, metadata


def splice(series: Series, rng, *, disjoint=False, count_zeros=False, n_planted=N_PLANTED):
    """Each subject's taxa (a) beside those of another (b), visit by visit, with edges planted
    from a to b among the more prevalent half of the taxa.

    `disjoint` uses each subject once, which halves the study. The SD of a child's logs is that of
    its non-zero values or, with `count_zeros`, of all after adding a pseudocount.
    """
    rows = {subject: np.flatnonzero(series.subjects == subject) for subject in set(series.subjects)}
    order = rng.permutation([subject for subject in sorted(rows) if len(rows[subject]) >= 4])
    pairs = list(zip(order, np.roll(order, -1), strict=True))
    pairs = pairs[: len(order) // 2 * 2 : 2] if disjoint else pairs
    a, b = np.hstack([[rows[i][: len(rows[j])], rows[j][: len(rows[i])]] for i, j in pairs])
    first, second, subjects = series.values[a], series.values[b].copy(), series.subjects[a]
    pseudocount = np.quantile(series.values[series.values > 0], 0.01)
    deviations = centred(np.log(first + pseudocount), subjects)
    z = deviations / np.sqrt(means(deviations**2, subjects, subjects.max() + 1)[subjects] + 1e-12)
    earlier = np.roll(z, 1, axis=0) * np.r_[False, np.diff(subjects) == 0][:, None]
    logs = np.log(second + pseudocount if count_zeros else np.where(second > 0, second, np.nan))
    spreads = np.nanstd(centred(logs, subjects), axis=0)
    parents, children = (rng.permutation(N_TAXA // 2)[:n_planted] for _ in range(2))
    sizes = PLANTED_SIZE * rng.choice([-1, 1], n_planted) * spreads[children]
    second[:, children] *= np.exp(sizes * earlier[:, parents])
    names = [f"{half}{taxon:02d}" for half in "ab" for taxon in range(N_TAXA)]
    planted = {(f"a{p:02d}", f"b{c:02d}", 1) for p, c in zip(parents, children, strict=True)}
    return Series(np.hstack([first, second]), subjects, series.times[a]).study(names), planted


def splice_test(series, seed, dynamics="within", **options):
    study, planted = splice(series, np.random.default_rng(seed), **options)
    edges = named_edges(learn(*study, dynamics=dynamics))
    between = edges[edges["source"].str[0] != edges["target"].str[0]]
    credible = between[between["credible"] == "yes"]
    lagged = keys(credible[credible["lag"] == 1])
    return {
        "planted edges selected": len(keys(between) & planted) / max(len(planted), 1),
        "planted edges credible": len(lagged & planted) / max(len(planted), 1),
        "false share of credible lagged edges": len(lagged - planted) / max(len(lagged), 1),
        "false lagged edges": len(lagged - planted),
        "false same-slice edges": (credible["lag"] == 0).sum(),
        "credible same-slice edges": (edges[edges["lag"] == 0]["credible"] == "yes").sum(),
    }


def shuffle_test(series, seed):
    """With no seed, the visits keep their order."""
    keys = series.times if seed is None else np.random.default_rng(seed).random(len(series.times))
    values = series.values[np.lexsort((keys, series.subjects))]
    study = Series(values, series.subjects, series.times).study([f"t{j}" for j in range(N_TAXA)])
    edges = named_edges(learn(*study))
    own, credible = edges[edges["kind"] == "self"], edges[edges["credible"] == "yes"]
    return {
        "median self coefficient": own["coefficient"].median(),
        "positive self coefficients": (own["coefficient"] > 0).mean(),
        "credible self-edges": (credible["kind"] == "self").sum(),
        "no credible lagged edge": not credible["lag"].any(),
    }


def short_series_test(n_visits, seed, layer="metabolites", n_features=20):
    """Self coefficients of 0.2 to 0.8, innovations correlated in pairs, and no other lags."""
    sizes = (n_features, 0, 0) if layer == "taxa" else (0, 0, n_features)
    simulation = NetworkSimulation(
        n_visits=n_visits,
        n_features=sizes,
        n_edges=0,
        persistence=(0.2, 0.8),
        innovation_correlation=0.6,
        missing=0,
        seed=seed,
    )
    simulated = simulate_layers(simulation)
    structure = learn(simulated.tables, simulated.metadata, edge_rules=(f"{layer}:{layer}:1",))
    truth, transitions = simulated.edges["coefficient"].to_numpy(), structure.transitions[0]
    errors = transitions.coefficients.diagonal() - truth
    (lagged,) = (kind for kind in test_candidates(structure) if kind.kind == "lagged")
    is_paired = lagged.children // 2 == lagged.candidates // 2
    bands = {"0.2 to 0.4": truth < 0.4, "0.4 to 0.7": (truth >= 0.4) & (truth < 0.7)}
    bands["0.7 to 0.8"] = truth >= 0.7
    return {
        **{f"bias at {band}": pd.Series(errors[at]).mean() for band, at in bands.items()},
        "mean absolute error": np.abs(errors).mean(),
        "null edges rejected": (lagged.p_values < 0.05).mean(),
        "those with correlated innovations": (lagged.p_values[is_paired] < 0.05).mean(),
    }


def recovery_test(seed, **changes):
    simulated = simulate_layers(NetworkSimulation(seed=seed, **changes))
    edges = named_edges(learn(simulated.tables, simulated.metadata))
    found = keys(edges[(edges["credible"] == "yes") & (edges["kind"] != "self")])
    true = keys(simulated.edges.query("source != target"))
    return {
        "precision": len(found & true) / max(len(found), 1),
        "recall": len(found & true) / len(true),
    }


def closure_test(n_taxa, depth, seed):
    simulation = NetworkSimulation(n_features=(n_taxa, 0, 0), n_edges=0, depth=depth, seed=seed)
    simulated = simulate_layers(simulation)
    edges = named_edges(learn(simulated.tables, simulated.metadata))
    credible = edges[edges["credible"] == "yes"]
    return {
        "zeros": 1 - simulated.tables["taxa"].get_table_density(),
        "false discovery rate, same slice": (credible["lag"] == 0).any(),
        "false discovery rate, lagged": (credible["kind"] == "lagged").any(),
    }


def small_composition_test(n_taxa, seed):
    """Three lagged edges among a few taxa, which are all of their composition."""
    simulated = simulate_layers(NetworkSimulation(n_features=(n_taxa, 0, 0), n_edges=3, seed=seed))
    edges = named_edges(learn(simulated.tables, simulated.metadata))
    found = keys(edges[(edges["credible"] == "yes") & (edges["kind"] == "lagged")])
    true = keys(simulated.edges.query("source != target"))
    return {"planted": len(true), "true": len(found & true), "false": len(found - true)}


def caged(n_cages, seed, n_mice=4, n_visits=8, n_taxa=20):
    """Independent taxa. Cage mates share most of their intercepts and of their deviations, and
    whole cages get a `group` and a changing `dose` that do nothing."""
    rng, shape = np.random.default_rng(seed), (n_cages, n_mice, n_visits)

    def series(n_series):
        logs = rng.normal(size=(n_cages, n_series, n_visits + 10, n_taxa))
        for visit in range(1, n_visits + 10):
            logs[:, :, visit] += 0.4 * logs[:, :, visit - 1]
        return logs[:, :, 10:] + rng.normal(size=(n_cages, n_series, 1, n_taxa))

    values = np.exp(series(1) + 0.6 * series(n_mice)).reshape(-1, n_taxa)
    cage, mouse, week = np.indices(shape).reshape(3, -1)
    columns = {"subject": cage * n_mice + mouse, "week": week, "cage": cage, "group": cage % 2}
    columns["dose"] = rng.normal(size=(n_cages, n_visits))[cage, week]
    metadata = pd.DataFrame(columns).rename(str)
    table = biom.Table(values.T, [f"t{j}" for j in range(n_taxa)], metadata.index)
    return {"taxa": table}, metadata


def cage_test(n_cages, seed, cluster="cage"):
    """The share of null edges of each kind, and of null differences, rejected at 5%."""
    columns = with_group(replace(COLUMNS, covariates=("dose",), cluster=cluster), "group")
    study = read_layers(*caged(n_cages, seed), columns)
    settings = NetworkSettings(phenotype_column="group", n_bootstraps=0)
    rejected = {
        f"{family.source.rule.source}, {family.kind}": (family.p_values < 0.05).mean()
        for family in test_candidates(Structure(prepare(study, settings)))
        if family.kind != "self"
    }
    differences = compare(study, settings, "group").table.query("kind == 'self'")
    return rejected | {"differences": (differences["p_value"] < 0.05).mean()}


def held_out_log_loss(tables, metadata, is_held_out, **settings):
    """Of `infer` at held-out subjects' first and last visits, less that of the frequencies."""

    def of(rows):
        ids = set(metadata.index[rows])
        return {n: t.filter(ids & set(t.ids()), inplace=False) for n, t in tables.items()}

    study = read_layers(of(~is_held_out), metadata, with_group(COLUMNS, "diagnosis"))
    settings = NetworkSettings(phenotype_column="diagnosis", n_bootstraps=0, **settings)
    network = fit_network(study, settings)
    found = infer(network, read_new_layers(of(is_held_out), metadata, network), None).table
    found = found.query("layer == 'phenotype'").dropna(subset="surprise").groupby("subject")
    known = network.visits.frame.groupby("subject", observed=True)["diagnosis"].first()
    guess = -np.log(known.value_counts(normalize=True)[found["level"].first()]).mean()
    return {
        f"{visit} visit": -np.log(found["probability"].agg(visit)).mean() - guess
        for visit in ("first", "last")
    }


def calibration_test(n_subjects, n_shifted, seed, **settings):
    """The phenotype chooses 20 of 150 sparse taxa. A hundred further subjects are scored."""
    sizes = NetworkSimulation(n_subjects + 100, 5, (150, 0, 0), 0, depth=1000, seed=seed)
    made = simulate_layers(replace(sizes, n_shifted=n_shifted))
    is_held_out = pd.factorize(made.metadata["subject"])[0] >= n_subjects
    return held_out_log_loss(made.tables, made.metadata, is_held_out, n_features=20, **settings)


def shuffled_bayes_factors(study, seed, shares=(0.5, 0.5)):
    """Every prevalent feature of a cohort, against labels dealt at random in these shares."""
    subjects, labels = study.visits.subjects, np.arange(len(study.visits.subject_ids))
    labels = np.searchsorted(np.cumsum(shares), (labels + 0.5) / len(labels))
    labels = np.random.default_rng(seed).permutation(labels)
    screened = screen(study.profiles, study.feature_ids, True, 0.1, "table")
    found = log_bayes_factors(screened.subject_means(subjects), labels, np.arange(len(labels)), 0)
    return {"any above 5": found.max() > 5, "largest": found.max()}


def split_test(series, seed):
    """One group's subjects, dealt at random into two."""
    tables, metadata = series.study([f"t{j}" for j in range(N_TAXA)])
    halves = np.random.default_rng(seed).permutation(series.subjects.max() + 1) % 2
    metadata["half"] = halves[series.subjects]
    study = read_layers(tables, metadata, with_group(COLUMNS, "half"))
    comparison = compare(study, NetworkSettings(n_bootstraps=0), "half")
    return {"no difference": (comparison.table["differs"] == "no").all()}


def random_phenotype_test(series, seed):
    """A phenotype dealt at random chooses 5 of the taxa, so they look related to it."""
    tables, metadata = series.study([f"t{j}" for j in range(N_TAXA)])
    groups = np.random.default_rng(seed).permutation(series.subjects.max() + 1) % 3
    metadata["group"] = groups[series.subjects]
    settings = {"phenotype_column": "group", "n_features": 5, "feature_selection": "anova"}
    edges = named_edges(learn(tables, metadata, **settings)).query("source_layer == 'phenotype'")
    return {"selected edges": len(edges), "any credible": (edges["credible"] == "yes").any()}
