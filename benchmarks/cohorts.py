"""Public cohorts, read from a folder outside the repository (LGTM_DATA, or ../shared/data)."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import biom
import pandas as pd

from q2_lgtm.study import Columns, Study, read_study

DATA = Path(os.environ.get("LGTM_DATA", Path(__file__).parents[2] / "shared" / "data"))

_DIET = "diet_drinks yogurt dairy probiotic vegetables beans whole_grains red_meat fish sweets"
_ECAM = Columns("month", "studyid", ("delivery", "diet", "sex", "antiexposedall"))


@dataclass(frozen=True)
class Cohort:
    name: str
    columns: Columns
    n_topics: int = 6

    def frame(self, name: str) -> pd.DataFrame:
        """`metadata`, `taxonomy` or `split`."""
        frame = pd.read_csv(DATA / self.name / f"{name}.tsv", sep="\t", converters={0: str})
        return frame.set_index(frame.columns[0])

    def table(self, name: str = "table") -> biom.Table:
        values = pd.read_csv(DATA / self.name / f"{name}.tsv.gz", sep="\t", index_col=0)
        return biom.Table(values.to_numpy(), values.index.astype(str), values.columns)

    def study(self, **changes: tuple[str, ...]) -> Study:
        return read_study(self.table(), self.frame("metadata"), replace(self.columns, **changes))


COHORTS = {
    cohort.name: cohort
    for cohort in (
        Cohort("hmp2", Columns("week_num", "subject", ("diagnosis", "dysbiosis", *_DIET.split()))),
        Cohort(
            "diabimmune",
            Columns("month", "subject", ("delivery", "gender", "country", "breastfeeding")),
            5,
        ),
        Cohort("ecam_taxa", _ECAM, 5),
        Cohort("ecam_asv", _ECAM, 5),
        Cohort("antibiotics", Columns("time", "subject", ("condition",))),
        Cohort("farmm", Columns("day", "subject", ("diet", "phase"))),
        Cohort(
            "allohct", Columns("day", "subject", ("after_metronidazole", "after_fluoroquinolone"))
        ),
        Cohort("hmp2_multiomics", Columns("week_num", "subject", ("antibiotics",))),
    )
}
BENCHMARK_COHORTS = [COHORTS[name] for name in ("hmp2", "diabimmune", "ecam_taxa")]
