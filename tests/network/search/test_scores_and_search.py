from dataclasses import replace
from graphlib import TopologicalSorter
from itertools import combinations, product

import numpy as np
import pytest
from scipy.stats import multivariate_t

from q2_lgtm.network.evaluation.consensus import _edge_log_bayes_factors
from q2_lgtm.network.gaussian_score import GaussianScore
from q2_lgtm.network.regression.design import Design
from q2_lgtm.network.search.algorithms import search
from q2_lgtm.network.search.family_scores import FamilyScorer, as_table
from q2_lgtm.network.search.graph import SearchProblem
from q2_lgtm.results.network.parts import NetworkSettings

T = np.arange(60)
X, Z, G, H = np.sin(T), np.cos(3 * T), T * T % 7 % 3, T % 5 % 2
Y = 0.7 * X + np.sin(T * T) + (G == 1)


def design(children, columns, widths=None, discrete=None):
    rows, m = np.arange(len(children)), len(widths or columns.T)
    widths, discrete = np.array(widths or [1] * m), np.array(discrete or [False] * m)
    return Design(children, columns, rows, rows, np.arange(m), widths, discrete, False)


def scorer(score, z=Z, **options):
    """Y's candidates are X, Z and G."""
    columns = np.column_stack([X, z, G == 1, G == 2])
    return FamilyScorer(
        design(Y[:, None], columns, [1, 1, 2], [False, False, True]), score, **options
    )


def asked(method, requests):
    children, families = zip(*requests, strict=True)
    return method(np.array(children), as_table(families))


def t_density(rows, columns, nu=10, variance=1):
    x = np.column_stack([np.ones(len(T)), *columns])[rows]
    return multivariate_t(shape=variance * (np.eye(len(x)) + x @ x.T), df=nu).logpdf(Y[rows])


def test_the_bayesian_score_is_a_multivariate_t():
    found = asked(
        scorer(GaussianScore("bayesian", 6, 2)).scores, [(0, ()), (0, (0, 1)), (0, (0, 2))]
    )
    split = sum(t_density(level == G, [X], 6 / 3, 2) for level in range(3))
    assert found == pytest.approx([t_density(T, [], 6, 2), t_density(T, [X, Z], 6, 2), split])


@pytest.mark.parametrize(
    ("name", "continuous", "split", "discrete"),
    [
        ("bic", -82.345323048, -80.3972780893, -46.4223589849),
        ("aic", -78.1566339235, -70.9727275593, -43.2808421415),
    ],
)
def test_scores_are_bnlearns(name, continuous, split, discrete):
    """From bnlearn 5.1: `score(by.node = TRUE)` with the types -g, -cg, plain, and bde."""
    found = asked(scorer(GaussianScore(name)).scores, [(0, (0, 1)), (0, (0, 2))])
    assert found == pytest.approx([continuous, split])
    counts = np.histogram2d(G, H, [3, 2])[0]
    assert GaussianScore(name).discrete(counts) == pytest.approx(discrete)
    assert GaussianScore().discrete(counts) == pytest.approx(-43.4059977121)


@pytest.mark.parametrize("name", ["bayesian", "bic"])
@pytest.mark.parametrize("z", [Z, np.where(T % 3, Z, np.nan)], ids=["complete", "gaps"])
def test_adding_a_parent_scores_as_the_larger_family(name, z):
    scoring = scorer(GaussianScore(name), z)
    for parents in [(), (0,), (1,), (2,), (0, 2), (1, 2)]:
        larger = [
            -np.inf
            if new in parents
            else asked(scoring.scores, [(0, tuple(sorted((*parents, new))))])[0]
            for new in range(3)
        ]
        assert asked(scoring.extended, [(0, parents)])[0] == pytest.approx(larger)


def test_a_parent_with_fewer_rows_is_judged_on_its_rows():
    rows = T % 3 > 0
    scoring = scorer(GaussianScore(), np.where(rows, Z, np.nan))
    without, both = asked(scoring.scores, [(0, (0,)), (0, (0, 1))])
    gain = t_density(rows, [X, Z]) - t_density(rows, [X])
    assert (without, both - without) == pytest.approx((t_density(T, [X]), gain))
    of_x = t_density(rows, [X, Z]) - t_density(rows, [Z])
    assert asked(scoring.log_bayes_factors, [(0, (0, 1))])[0] == pytest.approx([of_x, gain])


@pytest.mark.parametrize("n_resamples", [1, 6])
def test_weights_repeat_subjects(n_resamples):
    weights = np.random.default_rng(0).integers(3, size=(n_resamples, len(T)))
    found = asked(
        scorer(GaussianScore(), weights=weights).scores, [(k, (0,)) for k in range(n_resamples)]
    )
    assert found == pytest.approx([t_density(np.repeat(T, drawn), [X]) for drawn in weights])


def test_the_consensus_uses_the_same_score():
    y = (Y - Y.mean()) / Y.std()
    candidates = design(y[:, None], np.column_stack([G == 1, G == 2]) * 1.0, [2], [True])
    expected = asked(FamilyScorer(candidates, GaussianScore()).log_bayes_factors, [(0, (0,))])[0][0]
    assert _edge_log_bayes_factors(Y[:, None], G, NetworkSettings(), None) == pytest.approx(
        expected
    )


def tiny_problem(seed, contemporaneous):
    """Three children. Their candidates are three variables and, if `contemporaneous`, one
    another."""
    rng = np.random.default_rng(seed)
    effects = np.triu(rng.normal(size=(6, 6)) * (rng.random((6, 6)) < 0.5), 1)
    data = rng.normal(size=(80, 6)) @ np.linalg.inv(np.eye(6) - effects).T
    data = (data - data.mean(axis=0)) / data.std(axis=0)
    allowed = ~np.eye(3, 6, dtype=bool) & (contemporaneous | (np.arange(6) >= 3))
    scoring = FamilyScorer(design(data[:, :3], data), GaussianScore())
    return SearchProblem(scoring, allowed, [()] * 3, np.full(3, 2), np.zeros(6), contemporaneous)


def is_acyclic(families):
    try:
        TopologicalSorter(dict(enumerate(families))).prepare()
    except ValueError:
        return False
    return True


def best_score(problem, allows=is_acyclic):
    options = [
        {
            f: asked(problem.scorer.scores, [(child, f)])[0]
            for k in range(3)
            for f in combinations(row.nonzero()[0], k)
        }
        for child, row in enumerate(problem.allowed)
    ]
    graphs = sorted(product(*options), key=lambda graph: -sum(map(dict.get, options, graph)))
    return sum(map(dict.get, options, next(filter(allows, graphs))))


def searched(problem, method):
    families = search(problem, method, [np.random.default_rng(0)])
    assert is_acyclic(families)
    for child, parents in enumerate(families):
        assert len(parents) <= 2
        assert problem.allowed[child, list(parents)].all()
    return families, asked(problem.scorer.scores, list(enumerate(families))).sum()


@pytest.mark.parametrize("method", ["hill-climbing", "annealing"])
def test_searches_between_slices_match_exhaustive_search(method):
    for seed in range(8):
        problem = tiny_problem(seed, contemporaneous=False)
        assert searched(problem, method)[1] == pytest.approx(best_score(problem))


def test_searches_within_a_slice_mostly_match_exhaustive_search():
    gaps = []
    for seed in range(12):
        problem = tiny_problem(seed, contemporaneous=True)
        found = [searched(problem, method)[1] for method in ("hill-climbing", "annealing")]
        gaps.append(best_score(problem) - np.array(found))
    climbing, annealing = np.array(gaps).T
    assert (annealing <= climbing + 1e-9).all()
    assert annealing.min() > -1e-9
    assert (climbing < 1e-6).mean() >= 0.5
    assert (annealing < 1e-6).mean() >= 0.75


@pytest.mark.parametrize("contemporaneous", [False, True])
@pytest.mark.parametrize("method", ["hill-climbing", "k2", "annealing"])
def test_resamples_searched_together_get_the_graphs_that_they_get_alone(method, contemporaneous):
    problem, weights = (
        tiny_problem(3, contemporaneous),
        np.random.default_rng(0).poisson(1, (8, 80)),
    )

    def families(resamples):
        scoring = FamilyScorer(problem.scorer.design, GaussianScore(), weights[resamples])
        n = 3 * len(resamples)
        resampled = replace(problem, scorer=scoring, fixed=[()] * n, room=np.full(n, 2))
        return search(resampled, method, [np.random.default_rng(k) for k in resamples])

    alone = [families([k]) for k in range(8)]
    assert len(set(map(tuple, alone))) > 1
    assert families(list(range(8))) == [parents for found in alone for parents in found]


def test_k2_keeps_its_order_and_mostly_finds_the_best_graph_in_it():
    def in_order(families):
        return all(not child <= parent < 3 for child, f in enumerate(families) for parent in f)

    is_best = []
    for seed in range(8):
        problem = tiny_problem(seed, contemporaneous=True)
        families, score = searched(problem, "k2")
        assert in_order(families)
        is_best.append(score == pytest.approx(best_score(problem, in_order)))
    assert np.mean(is_best) >= 0.6
