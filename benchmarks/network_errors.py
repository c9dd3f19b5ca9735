"""The network's error rates and power, as means over fresh splices, shuffles and simulations.

python -m benchmarks.network_errors [--repeats 40] [--only splice]
"""

import argparse
from functools import cache, partial

import pandas as pd

from benchmarks import network_checks as checks
from benchmarks.cohorts import COHORTS


@cache
def study(name):
    return COHORTS[name].study(covariates=())


@cache
def series(name):
    return checks.Series.of(study(name))


def shuffled(name, shares):
    return lambda seed: checks.shuffled_bayes_factors(study(name), seed, shares)


def on(name, test, **options):
    return lambda seed: test(series(name), seed, **options)


def all_checks():
    for name in ("hmp2", "diabimmune", "ecam_taxa"):
        splice = partial(on, name, checks.splice_test)
        yield f"splice, {name}", splice()
        yield f"splice, {name}, nothing planted", splice(n_planted=0)
        yield f"splice, {name}, each subject once", splice(disjoint=True)
        yield (
            f"splice, {name}, each subject once, SD with zeros",
            splice(disjoint=True, count_zeros=True),
        )
        yield f"splice, {name}, pooled", splice(dynamics="pooled")
        yield f"shuffle, {name}", on(name, checks.shuffle_test)
        yield f"split, {name}", on(name, checks.split_test)
        yield f"random phenotype, {name}", on(name, checks.random_phenotype_test)
    for n_visits in (6, 12):
        for layer in ("metabolites", "taxa"):
            yield (
                f"{n_visits} visits, {layer}",
                partial(checks.short_series_test, n_visits, layer=layer),
            )
    yield "three layers", checks.recovery_test
    for n_taxa, depth in ((6, 50), (6, 500), (100, 500), (100, 5000)):
        yield f"closure, {n_taxa} taxa, {depth} reads", partial(checks.closure_test, n_taxa, depth)
    for n_taxa in (4, 5, 6, 8):
        yield f"small composition, {n_taxa} taxa", partial(checks.small_composition_test, n_taxa)
    for name in ("ecam_taxa", "ecam_asv", "hmp2"):
        for shares in ((0.5, 0.5), (0.85, 0.15)):
            yield f"Bayes factors, {name}, groups of {shares}", shuffled(name, shares)
    for n_subjects, n_shifted in ((24, 0), (24, 6), (60, 0), (60, 6)):
        yield (
            f"calibration, {n_subjects} subjects, {n_shifted} taxa shifted",
            partial(checks.calibration_test, n_subjects, n_shifted),
        )
    for n_cages in (6, 10, 20):
        yield f"{n_cages} cages", partial(checks.cage_test, n_cages)
    yield "10 cages, taken for independent mice", partial(checks.cage_test, 10, cluster="subject")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--only", default="", help="run the checks whose name has this text")
    arguments = parser.parse_args()
    for name, check in all_checks():
        if arguments.only in name:
            found = pd.DataFrame(map(check, range(arguments.repeats))).astype(float)
            print(name)
            for measure, values in found.items():
                print(f"  {measure}: {values.mean():.3f} ± {values.sem():.3f}", flush=True)
            if name.startswith("shuffle"):
                print("  in true order:", checks.shuffle_test(series(name.split()[1]), None))


if __name__ == "__main__":
    main()
