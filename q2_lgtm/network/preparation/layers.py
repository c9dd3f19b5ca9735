"""New tables of taxa, pathways and metabolites, read for a fitted network."""

import biom
import numpy as np
import pandas as pd

from q2_lgtm.results.network.model import DynamicBayesianNetwork
from q2_lgtm.study import FittedFeatures, Study, read_layers_for_model


def read_new_layers(
    tables: dict[str, biom.Table], metadata: pd.DataFrame, network: DynamicBayesianNetwork
) -> Study:
    """A layer may be absent altogether, and so may the phenotype's column."""
    features = {
        layer.name: FittedFeatures(
            layer.logs.feature_ids,
            compositional=layer.logs.compositional,
            is_selection=True,
            reference_ids=layer.logs.reference_ids,
        )
        for layer in network.parameters.layers
    }
    phenotype = network.settings.phenotype_column
    if phenotype is not None and phenotype not in metadata:
        metadata = metadata.assign(**{phenotype: np.nan})
    return read_layers_for_model(tables, metadata, features, network.visits)
