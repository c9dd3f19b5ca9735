"""One validated longitudinal study, from feature tables and sample metadata.

Every analysis starts from a `Study` (`study.py`): layers of measurements with their read depths,
and `Visits` (`visits.py`), which says who was sampled, when, and under which covariates. Start
with `reading.py`, which builds one. Faults in the input are found here, and raise `InputError`.
"""

from q2_lgtm.study.columns import Columns
from q2_lgtm.study.covariates import read_labels, read_numbers
from q2_lgtm.study.errors import InputError
from q2_lgtm.study.new_tables import FittedFeatures, read_new_table
from q2_lgtm.study.reading import read_layers, read_layers_for_model, read_study
from q2_lgtm.study.sample_ids import check_sample_ids
from q2_lgtm.study.sample_kinds import check_sample_kinds
from q2_lgtm.study.study import Layer, Study
from q2_lgtm.study.table import Table, read_profiles, read_table
from q2_lgtm.study.visits import Visits, read_new_visits, read_visits

__all__ = [
    "Columns",
    "FittedFeatures",
    "InputError",
    "Layer",
    "Study",
    "Table",
    "Visits",
    "check_sample_ids",
    "check_sample_kinds",
    "read_labels",
    "read_layers",
    "read_layers_for_model",
    "read_new_table",
    "read_new_visits",
    "read_numbers",
    "read_profiles",
    "read_study",
    "read_table",
    "read_visits",
]
