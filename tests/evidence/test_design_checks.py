import numpy as np
import pandas as pd
import pytest

from q2_lgtm.evidence.design_checks import check_design, fixed_by_time
from q2_lgtm.study import Columns, InputError, read_visits

SUBJECT, TIME = np.indices((12, 6)).reshape(2, -1)
NOISE = np.random.default_rng(0).random((2, 72))


def checked(check=check_design, **columns):
    """Booleans and integers are groups, floats are quantities, and `event` is an event column."""
    frame = pd.DataFrame({"month": TIME, "child": SUBJECT, **columns}).rename(index="s{}".format)
    events = tuple(name for name in columns if name == "event")
    covariates = tuple(name for name in columns if name != "event")
    for name in covariates:
        if frame[name].dtype.kind in "bi":
            frame[name] = "level " + frame[name].astype(str)
    named = Columns("month", "child", covariates, events=events)
    return check(read_visits(frame, named, frame.index))


def test_a_sound_design_gets_no_statement():
    arm, fed, weight = SUBJECT % 2, NOISE[0] > 0.5, NOISE[1]
    assert checked(arm=arm, fed=fed, weight=weight, age=SUBJECT + 20.5, event=SUBJECT % 5 + 1) == ()


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"site": "Oulu"}, "'site' is 'Oulu' wherever it is filled in"),
        ({"dose": 2.5}, "'dose' is '2.5' wherever"),
        ({"treated": np.where(TIME > 2, "yes", None)}, "If blanks mean `no`, write that"),
        ({"notes": np.nan}, "'notes' is all blank"),
        ({"barcode": np.arange(72)}, "72 levels in 72 samples"),
        ({"name": SUBJECT}, "a level for each subject"),
        ({"arm": SUBJECT % 3, "drug": (SUBJECT + 1) % 3}, "'arm' and 'drug' carry the same"),
        ({"kg": NOISE[0], "lb": NOISE[0] * 2.2}, "'kg' and 'lb' carry the same"),
        ({"fed": TIME % 2 == 0, "coded": TIME % 2 * 1.0}, "'fed' and 'coded' carry the same"),
        ({"event": np.nan}, "'event' is all blank"),
        ({"event": TIME}, "changes within 12 subjects"),
        ({"event": np.where(TIME > 0, 3, np.nan)}, "changes within 12 subjects"),
        ({"event": 90 + SUBJECT}, "in the unit and from the origin of 'month'"),
    ],
)
def test_a_column_that_cannot_inform_the_model_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        checked(**columns)


@pytest.mark.parametrize(
    ("columns", "statement"),
    [
        ({"phase": TIME > 2}, "'phase' is fixed by 'month'"),
        ({"days": TIME * 30.4}, "'days' is fixed by 'month'"),
        ({"phase": TIME + (SUBJECT == 0) > 2}, "'phase' is nearly fixed by 'month'"),
        ({"event": 3}, "'event' is fixed by 'month'"),
        ({"twin": SUBJECT < 2}, "only one or two subjects have 'level True'"),
        ({"cage": SUBJECT // 3, "arm": SUBJECT // 6}, "'arm' is fixed by 'cage'"),
        ({"arm": SUBJECT // 6, "sex": SUBJECT > 6}, "accounts for 71% of the variation"),
        ({"score": np.where(TIME == SUBJECT % 6, NOISE[0], np.nan)}, "blank in 60 of 72 samples"),
        ({"event": np.where(SUBJECT == 0, 3, np.nan)}, "before and after it in 1 subject,"),
    ],
)
def test_what_cannot_be_separated_is_stated(columns, statement):
    (found,) = checked(**columns)
    assert statement in found


def test_only_what_time_fixes_is_left_to_time():
    nearly = TIME + (SUBJECT < 2) > 3
    assert checked(fixed_by_time, phase=TIME > 1, nearly=nearly, event=3) == ["phase", "event"]


def test_the_benchmark_cohorts_pass(cohorts):
    assert check_design(cohorts["diabimmune"].study().visits) == ()
    (found,) = check_design(cohorts["antibiotics"].study().visits)
    assert "nobody is a control at the same time" in found
