"""The methods of a topic analysis, from its settings."""

from collections.abc import Mapping

from q2_lgtm import __version__
from q2_lgtm.reports.features.methods import testing_methods
from q2_lgtm.reports.references import cite
from q2_lgtm.reports.topics.reference import REFERENCE_METHODS
from q2_lgtm.reports.wording import listed
from q2_lgtm.results.conventions import COVERAGE, FALSE_DISCOVERY_RATE
from q2_lgtm.results.topic_model import TopicModel
from q2_lgtm.results.topics.findings import MIN_RESAMPLED_SUBJECTS, N_DRAWS, CovariateEffects
from q2_lgtm.study import Visits
from q2_lgtm.study.errors import counted

_KERNELS = {
    "squared-exponential": "squared-exponential",
    "matern32": "Matérn 3/2",
    "matern52": "Matérn 5/2",
}
_MIXINGS = {
    "additive": "The components were summed before a single softmax (additive mixing), where the "
    "published model averages their softmax outputs.",
    "average": "The softmax outputs of the components were averaged, as in the published model "
    "(average mixing).",
}
_TERMS = {
    "categorical": "a curve over {time} for each level of",
    "numeric": "a smooth function of",
    "slope": "a slope that changes with {time} for",
    "event": "a curve over the time since",
}
_OFFSETS = "an offset for each level of"
_ADDITIVE_TRAINING = (
    "Training penalised overlap between topics, and the Gaussian processes were then refitted to "
    "those shares, with kernel parameters chosen by marginal likelihood."
)


def model_methods(model: TopicModel) -> list[str]:
    settings, visits = model.settings, model.study.visits
    columns = visits.columns
    described: dict[str, list[str]] = {}
    for part in (part for part in model.gp.components[1:-1] if part.column != columns.state):
        term = _TERMS[part.kind] if part.basis.size or part.kind != "categorical" else _OFFSETS
        described.setdefault(term.format(time=columns.state), []).append(part.column)
    terms = [f"a shared curve over {columns.state}"]
    terms += [f"{term} {listed(x, len(x)).unescape()}" for term, x in described.items()]
    terms.append(f"and {'a curve' if settings.subject_curves else 'an offset'} for each subject")
    return [
        f"Relative abundances of {counted(len(model.study.feature_ids), 'feature')} in "
        f"{counted(len(visits), 'sample')} from {counted(len(visits.subject_ids), 'subject')} were "
        f"modelled as mixtures of {counted(settings.n_topics, 'topic')} with LGTM {cite('lgtm')}, "
        f"as implemented in the QIIME 2 plugin q2-lgtm {__version__}.",
        f"Topic shares depended on Gaussian process components ({_KERNELS[settings.kernel]} "
        f"kernel, Hilbert-space approximation {cite('hilbert_gp')}): {'; '.join(terms)}.",
        _schedules(model),
        "Very long gaps in time were shortened on the kernel's axis."
        * (len(model.gp.components[0].basis.knots) > 2),
        _MIXINGS[settings.mixing],
        REFERENCE_METHODS
        if model.reference
        else f"Topics were initialised by NNDSVD {cite('nndsvd')} and non-negative matrix "
        f"factorisation. The model was trained for {counted(len(model.training.losses), 'step')} "
        f"of Adam (learning rate {settings.learning_rate:g}, random seed {settings.random_seed}).",
        "Each sample's topic shares were estimated by maximum likelihood, given the topics.",
        _ADDITIVE_TRAINING * (settings.mixing == "additive" and not model.reference),
    ]


def _schedules(model: TopicModel) -> str:
    names, time = list(model.gp.schedules), model.study.visits.columns.state
    return (
        f"As subjects shared one schedule of {listed(names, len(names)).unescape()}, their "
        "starting state was taken as unexposed. At times when nobody was unexposed, the curve over "
        f"{time} was only a slow trend, so that other changes at those times went to the schedule."
    ) * bool(names)


def effects_methods(effects: CovariateEffects, visits: Visits) -> list[str]:
    table, columns = effects.table, visits.columns
    is_current = bool(table["variance_explained"].count())  # version 1 tested the topics alone
    sentences = [
        f"Covariate importance was measured by total Sobol' indices {cite('sobol')}, aggregated "
        "over topics in proportion to their variance."
    ]
    if is_current:
        sentences.append(
            "Variation explained is a covariate's part of the variance of square-root relative "
            "abundances, given time and the other covariates, less that expected by chance."
        )
    tests = table.dropna(subset="p_value")["test"].unique()
    if not len(tests):
        return sentences
    unit = f"each {columns.cluster}" if columns.has_clusters else "each subject"
    how = [f"They were by {'; '.join(tests)}."]
    if is_current:
        until = visits.times.min() if columns.baseline_until is None else columns.baseline_until
        how = testing_methods(table, f"up to {columns.state} {until:g}")
    return [
        *sentences,
        "Each covariate was tested given time and the other covariates, on topic shares inferred "
        f"from each sample alone{' and on single features together' * is_current}, by "
        f"randomisation tests that keep {unit} whole.",
        *how,
        "Covariates were called significant at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%} {cite('fdr')}, with time and subject counted apart.",
    ]


def reference_methods(references: Mapping[str, str]) -> list[str]:
    levels = [f"“{level}” for {name}" for name, level in references.items()]
    if not levels:
        return []
    verb = "level was" if len(levels) == 1 else "levels were"
    return [f"The reference {verb} {listed(levels, len(levels)).unescape()}."]


def band_methods(model: TopicModel, has_contrasts: bool) -> list[str]:
    is_additive = model.settings.mixing == "additive"
    perturbation = (
        "whole subjects reweighted at random"
        if len(model.study.visits.subject_ids) >= MIN_RESAMPLED_SUBJECTS
        else "noise added to each sample, so that they describe these subjects only"
    )
    bands = "pointwise" if is_additive else "one standard deviation of the variational posterior"
    sentences = [
        f"Curves were averaged over subjects and their other covariates; their bands are {bands}."
    ]
    if has_contrasts:
        sentences.append(
            "Contrasts are differences from a reference level between "
            f"{'these curves' if is_additive else 'curves refitted with additive mixing'}, with "
            "bands that are simultaneous over time but not over topics or levels."
        )
    if is_additive or has_contrasts:
        sentences.append(
            f"Bands ({COVERAGE:.0%}) came from {N_DRAWS} refits of the Gaussian "
            f"processes, with the topics fixed and {perturbation}."
        )
    return sentences
