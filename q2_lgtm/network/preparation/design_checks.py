"""What a network's variables can't tell apart, found from the metadata before any search."""

from dataclasses import replace

from q2_lgtm.evidence.association import Variable
from q2_lgtm.evidence.design_checks import check_design
from q2_lgtm.network.preparation.edge_rules import without_layer
from q2_lgtm.results.network.parts import COVARIATES, NetworkSettings
from q2_lgtm.study import Study, Visits
from q2_lgtm.study.subject_groups import check_groups

_ALL = 0.999  # of a column's variation, but for rounding


def checked_design(
    study: Study, settings: NetworkSettings, group_column: str | None = None
) -> tuple[Study, NetworkSettings]:
    """The study with notes on its design, and without the covariates that would stand in for its
    phenotype or for the groups to compare. The notes are its visits' too, which a network keeps."""
    visits, phenotype = study.visits, settings.phenotype_column
    column, role = (group_column, "group column") if group_column else (phenotype, "phenotype")
    others = [name for name in visits.columns.covariates if name not in (column, phenotype)]
    stand_ins, notes = [], []
    if column is not None:
        check_groups(visits.frame[column], visits.frame[visits.columns.individual_id], role)
        stand_ins = [name for name in others if _stands_in(visits, name, column)]
        notes += [
            f"Left out the covariate {name!r}: it and the {role} {column!r} can't be told apart, "
            f"since one fixes the other. What is found of {column!r} may as well be due to "
            f"{name!r}."
            for name in stand_ins
        ]
    visits = _without(visits, stand_ins)
    # A covariate with one value is no node, and a comparison follows a fit to the phenotype.
    unchecked = [name for name in others if study.visits.frame[name].nunique() < 2]
    unchecked += [phenotype] if phenotype not in (None, column) else []
    notes += check_design(_without(visits, unchecked))
    if stand_ins and stand_ins == others:
        settings = replace(settings, edge_rules=without_layer(settings.edge_rules, COVARIATES))
    visits = replace(visits, notes=(*visits.notes, *notes))
    return replace(study, visits=visits, notes=(*study.notes, *notes)), settings


def _stands_in(visits: Visits, name: str, column: str) -> bool:
    """A covariate that changes over time has edges of another kind, and so takes none."""
    covariate, group = Variable.of(visits, name), Variable.of(visits, column)
    shared = max(group.explained_by(covariate), covariate.explained_by(group))
    return shared > _ALL and visits.is_subject_constant(name)


def _without(visits: Visits, names: list[str]) -> Visits:
    covariates, categorical = (
        tuple(name for name in listed if name not in names)
        for listed in (visits.columns.covariates, visits.columns.categorical)
    )
    columns = replace(visits.columns, covariates=covariates, categorical=categorical)
    return replace(visits, frame=visits.frame.drop(columns=names), columns=columns)
