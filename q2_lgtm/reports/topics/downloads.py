"""Tables as they download: the results' own columns, and beside them what the screen shows."""

import pandas as pd

from q2_lgtm.reports.topics.names import Names
from q2_lgtm.results.conventions import COVERAGE

POINTS = "percentage points"
_CAPTIONS = {"position": "At", "time": "At", "start": "From", "end": "To"}


def readable(
    rows: pd.DataFrame, names: Names, value: str, heading: str, unit: str, **axes: str
) -> pd.DataFrame:
    """With topics' names, the `axes` under their titles, and shares times 100.

    The shares are `value`, and `lower` and `upper` if the rows have them.
    """
    headings = {value: heading, "lower": f"{COVERAGE:.0%} from", "upper": f"{COVERAGE:.0%} to"}
    shown = {"Topic name": rows["topic"].map(names.long)} if "topic" in rows else {}
    shown |= {f"{_CAPTIONS[axis]} ({title})": rows[axis] for axis, title in axes.items()}
    shown |= {
        f"{heading} ({unit})": (100 * rows[column]).round(2)
        for column, heading in headings.items()
        if column in rows
    }
    return rows.round(dict.fromkeys(headings, 5)).assign(**shown)
