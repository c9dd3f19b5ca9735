import biom
import pytest

from q2_lgtm.network.fitting import fit_network
from q2_lgtm.network.simulate import NetworkSimulation, simulate_layers
from q2_lgtm.results.network.parts import NetworkSettings
from q2_lgtm.study import Columns, read_layers
from q2_lgtm.study.subject_groups import with_group


def _study(tables, metadata, covariates=(), phenotype=None):
    tables = {
        name: table
        if isinstance(table, biom.Table)
        else biom.Table(table.to_numpy(), table.index, table.columns)
        for name, table in tables.items()
    }
    return read_layers(
        tables, metadata, with_group(Columns("week", "subject", covariates), phenotype)
    )


def _fit(tables, metadata, covariates=(), **settings):
    settings = NetworkSettings(**{"n_bootstraps": 0} | settings)
    return fit_network(_study(tables, metadata, covariates, settings.phenotype_column), settings)


@pytest.fixture(scope="session")
def layered():
    """Reads BIOM tables, or frames with a row per feature."""
    return _study


@pytest.fixture(scope="session")
def fit():
    return _fit


@pytest.fixture(scope="session")
def simulated():
    return simulate_layers(
        NetworkSimulation(
            n_subjects=60,
            n_visits=8,
            n_features=(8, 6, 6),
            n_edges=2,
            n_shifted=1,
            shift=2.5,
            innovation_correlation=0.4,
        )
    )


@pytest.fixture
def frames(simulated):
    return {name: table.to_dataframe(dense=True) for name, table in simulated.tables.items()}


@pytest.fixture(scope="session")
def network(simulated):
    return _fit(simulated.tables, simulated.metadata, phenotype_column="diagnosis", n_bootstraps=10)
