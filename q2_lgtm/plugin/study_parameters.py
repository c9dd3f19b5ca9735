"""The parameters that say what a study's metadata means, for every action that reads one.

To add one, give it a field here, a place in `columns`, and an entry in `STUDY`, or else in the
table of just those actions to which it applies. Every such action and pipeline then has it.
"""

from dataclasses import dataclass, replace

import biom
import qiime2
from qiime2.plugin import Bool, Choices, Float, List, Metadata, Str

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
    state_order: tuple[str, ...] | None = None
    time_origin: str | None = None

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
            state_order=self.state_order or (),
            time_origin=self.time_origin,
        )


STUDY: Described = {
    "metadata": (Metadata, "Sample metadata. Rows for samples not in the table are ignored."),
    "state_column": (
        Str,
        "Metadata column with each sample's time: numbers in any one unit, dates, or visit labels.",
    ),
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
    "state_order": (
        List[Str],
        "The time column's labels from first to last, such as `pre mid post`. They are evenly "
        "spaced, unless each has its time: `pre::0 mid::7 post::28`. Labels that differ only in a "
        "number, such as `T1` or `Day 6`, need none.",
    ),
    "time_origin": (
        Str % Choices("study", "subject"),
        "Whether time runs from one origin for the whole `study`, or from each `subject`'s first "
        "sample in the table. By default there is one origin, and dates are refused if subjects "
        "start far apart.",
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
    from q2_lgtm.evidence.cluster_check import check_clusters
    from q2_lgtm.evidence.design_checks import check_design

    frame = metadata.to_dataframe()
    study = read_study(table, frame, design.columns, compositional)
    notes = check_design(study.visits)
    check_clusters(study, frame)
    return replace(study, notes=study.notes + notes)
