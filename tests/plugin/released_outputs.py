"""What the models stored by the first release give. Run there, this writes their numbers:

PYTHONPATH=RELEASE python tests/plugin/released_outputs.py > tests/plugin/released_outputs.json
"""

import json
from pathlib import Path

import biom
import numpy as np
import pandas as pd
from qiime2 import Artifact, Metadata

STORED = Path(__file__).parents[1] / "stored"
N_KEPT = 12  # of each output's numbers, evenly spaced, beside their sum


def stored(name):
    return Artifact.import_data(name, str(STORED / f"{name}-1"))


def made_up_table(features, samples):
    """Fixed counts, a few of them zero, which owe nothing to a simulator that may change."""
    rows, columns = np.indices((len(features), len(samples)))
    counts = (7 * rows + 3) * (5 * columns + 2) % 23 * (1 + rows % 4)
    return Artifact.import_data("FeatureTable[Frequency]", biom.Table(counts, features, samples))


def topic_outputs(lgtm):
    model, ids = stored("TopicModel"), ["a", "b", "c", "d"]
    visits = pd.DataFrame(
        {
            "subject": ["S01", "S02", "new", "new"],
            "time": [2.5, 7, 1, 2],
            "group": "treated",
            "exposure": ["no", "yes", "no", "yes"],
        },
        pd.Index(ids, name="id"),
    )
    taxa = [f"taxon_{number:02}" for number in range(1, 31)]
    predicted = lgtm.predict(model, Metadata(visits))
    history = made_up_table(taxa, ["c"])
    return {
        "transform": lgtm.transform(model, made_up_table(taxa, ids))[0],
        "predicted table": predicted.predicted_table,
        "predicted topics": predicted.topic_proportions,
        "intervals": lgtm.predict_intervals(model, Metadata(visits), history, n_features=5)[0],
    }


def network_outputs(lgtm):
    network, ids = stored("DynamicBayesianNetwork"), list("abcdef")
    visits = pd.DataFrame(
        {"subject": list("xxxyyy"), "week": [0.0, 2, 4] * 2}, pd.Index(ids, name="id")
    )
    tables = {
        layer: made_up_table([f"{stem}_{number + 1:03}" for number in range(count)], ids)
        for layer, stem, count in (("taxa", "taxon", 10), ("metabolites", "metabolite", 8))
    }
    return {
        "forecast": lgtm.forecast_network(network, Metadata(visits), **tables, steps=2)[0],
        "posterior": lgtm.infer_network(network, Metadata(visits), **tables)[0],
    }


def digest(artifact, columns=None):
    """The numeric columns of an output, some of their numbers, and the sum of them all."""
    table = artifact.view(pd.DataFrame).select_dtypes("number")
    table = table if columns is None else table[columns]
    numbers = table.to_numpy().ravel()
    numbers = numbers[np.isfinite(numbers)]
    kept = numbers[np.linspace(0, len(numbers) - 1, N_KEPT).astype(int)]
    return {"columns": list(table), "numbers": [*kept.tolist(), float(numbers.sum())]}


if __name__ == "__main__":
    from qiime2.plugins.lgtm import actions

    outputs = topic_outputs(actions) | network_outputs(actions)
    lines = [f"{json.dumps(name)}: {json.dumps(digest(made))}" for name, made in outputs.items()]
    print("{\n" + ",\n".join(lines) + "\n}")
