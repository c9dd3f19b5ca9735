"""The tables of an action that takes taxa, pathways and metabolites."""

import biom

from q2_lgtm.results.network.parts import LAYERS


def by_layer(*tables: biom.Table | None) -> dict[str, biom.Table]:
    """Those of the taxa, pathways and metabolites that were given, by name."""
    return {name: table for name, table in zip(LAYERS, tables, strict=True) if table is not None}
