"""The network on HMP2's three layers, and how much leakage between folds adds to its accuracy.

python -m benchmarks.network_hmp2
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.cohorts import COHORTS
from benchmarks.network_checks import held_out_log_loss
from q2_lgtm.network.evaluation.cross_validation import score_fold
from q2_lgtm.network.fitting import fit_network
from q2_lgtm.network.preparation.feature_selection import screen
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.results.scores import ModelScores
from q2_lgtm.study import read_layers
from q2_lgtm.study.subject_groups import with_group

N_FOLDS = 5


def network_scores(study, dynamics):
    settings = NetworkSettings(phenotype_column="diagnosis", dynamics=dynamics)
    network = fit_network(study, settings)
    print(f"\n{dynamics}\n{network.kinds.to_string()}")
    print("Consensus, with features chosen on all subjects:")
    print(network.consensus_curve.query("chosen").to_string(index=False))
    folds = [score_fold(study, settings, fold + 1, N_FOLDS) for fold in range(N_FOLDS)]
    scores = ModelScores.joined(folds).table.eval("total = value * n")
    sums = scores.groupby(["layer", "metric", "method"])[["total", "n"]].sum()
    print((sums["total"] / sums["n"]).unstack().round(3).to_string())


def forest_then_svm(study):
    """On the samples of the taxa, as published."""
    taxa = study.layers[0]
    visits = study.visits.subset(taxa.assayed)
    values = screen(
        taxa.values[taxa.assayed], taxa.feature_ids, True, 0.01, "taxa"
    ).heights.toarray()
    chosen = SelectFromModel(
        RandomForestClassifier(random_state=0), threshold=-np.inf, max_features=200
    )
    model = make_pipeline(chosen, StandardScaler(), LinearSVC(dual=False, tol=0.01))
    labels = visits.frame["diagnosis"].array.codes
    for name, kind in (("samples", StratifiedKFold), ("subjects", StratifiedGroupKFold)):
        folds = kind(N_FOLDS, shuffle=True, random_state=0)
        groups = visits.subjects if name == "subjects" else None
        accuracy = cross_val_score(model, values, labels, groups=groups, cv=folds).mean()
        print(f"Forest then SVM, folds of {name}: {accuracy:.3f}")
    print(f"Majority of the samples: {np.bincount(labels).max() / len(labels):.3f}")


def calibration(tables, metadata):
    metadata = metadata.rename(columns={"week_num": "week"})
    folds = pd.factorize(metadata["subject"])[0] % N_FOLDS
    losses = [held_out_log_loss(tables, metadata, folds == fold) for fold in range(N_FOLDS)]
    print(f"Log loss less that of the frequencies, from {', '.join(tables)}:")
    print(pd.DataFrame(losses).agg(["mean", "max"]).round(3))


def main():
    cohort = COHORTS["hmp2_multiomics"]
    tables = {"taxa": cohort.table()} | {n: cohort.table(n) for n in ("pathways", "metabolites")}
    study = read_layers(tables, cohort.frame("metadata"), with_group(cohort.columns, "diagnosis"))
    for dynamics in ("within", "pooled"):
        network_scores(study, dynamics)
    forest_then_svm(study)
    for layers in (tables, {"taxa": tables["taxa"]}):
        calibration(layers, cohort.frame("metadata"))


if __name__ == "__main__":
    main()
