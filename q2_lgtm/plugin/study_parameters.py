"""The parameters that say what a study's metadata means, for every action that reads one.

To add one, give it a field here, a place in `columns`, and an entry in `STUDY`, or else in the
table of just those actions to which it applies. Every such action and pipeline then has it.
"""

from dataclasses import dataclass, replace

import biom
import qiime2
from qiime2.plugin import Bool, Float, List, Metadata, Str

from q2_lgtm.plugin.parameters import Described
from q2_lgtm.study import Columns, Study, read_study


@dataclass(frozen=True)
class StudyParameters:
    state_column: str
    individual_id_column: str
    # QIIME 2 refuses an empty list, so a list's default is None.
    covariates: tuple[str, ...] | None = None
    categorical: tuple[str, ...] | None = None
    event_columns: tuple[str, ...] | None = None
    allow_mixed_samples: bool = False
    cluster_column: str | None = None
    baseline_until: float | None = None
    interactions: tuple[str, ...] | None = None

    @property
    def columns(self) -> Columns:
        return Columns(
            state=self.state_column,
            individual_id=self.individual_id_column,
            covariates=self.covariates or (),
            categorical=self.categorical or (),
            events=self.event_columns or (),
            allow_mixed_samples=self.allow_mixed_samples,
            cluster=self.cluster_column,
            baseline_until=self.baseline_until,
            interactions=self.interactions or (),
        )


STUDY: Described = {
    "metadata": (Metadata, "Sample metadata. Rows for samples not in the table are ignored."),
    "state_column": (Str, "Metadata column with each sample's time, in any one unit."),
    "individual_id_column": (Str, "Metadata column that names each sample's subject."),
    "covariates": (
        List[Str],
        "Metadata columns to model beside time and subject. Text columns are groups, and numeric "
        "columns are quantities. Cells may be blank.",
    ),
    "categorical": (List[Str], "Covariates that are coded as numbers but are really groups."),
    "allow_mixed_samples": (
        Bool,
        "Go on even if samples of one subject at one time are plainly of different kinds, such as "
        "two body sites, and treat them as replicates.",
    ),
    "cluster_column": (
        Str,
        "Metadata column with what subjects share: a cage, litter, family or tank. It becomes the "
        "unit of tests, intervals, resampling and folds. Name the subject column to say that "
        "subjects are independent.",
    ),
}

# For the actions that test covariates.
DESIGN: Described = {
    "baseline_until": (
        Float,
        "The last time before treatment, on the study's time axis (days, where times are dates). "
        "Groups are also compared in their change since then. By default the baseline is the first "
        "visit, where subjects share one.",
    ),
    "interactions": (
        List[Str],
        "Pairs of covariates, each as `a::b`, to test whether the effect of `a` differs with `b`.",
    ),
}


def checked_study(
    table: biom.Table,
    metadata: qiime2.Metadata,
    design: StudyParameters,
    compositional: bool = True,
) -> Study:
    """The study of one table, with notes on what its design can't separate."""
    from q2_lgtm.evidence.design_checks import check_design

    study = read_study(table, metadata.to_dataframe(), design.columns, compositional)
    return replace(study, notes=study.notes + check_design(study.visits))
