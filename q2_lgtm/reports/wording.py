"""Numbers and lists as a reader expects them."""

import re
from collections.abc import Callable, Iterable

import numpy as np
from markupsafe import Markup

from q2_lgtm.results.conventions import FALSE_DISCOVERY_RATE
from q2_lgtm.study import Columns
from q2_lgtm.study.visit_labels import ordered_times

_LEAST_QUOTED = 0.0001


def number(value: float, digits: int = 3) -> str:
    """Significant digits, but never fewer than the whole part has."""
    if value != 0 and abs(value) < 9.5e-5:
        return f"{value:.1e}".replace("-", "−")
    if abs(value) >= 10 ** (digits - 1) or not np.isfinite(value):
        return f"{value:,.0f}".replace("-", "−")
    return f"{value + 0:.{digits}g}".replace("-", "−")


def aligned(values: Iterable[float], digits: int = 3) -> Callable[[float], str]:
    """Writes a column's numbers with the decimals that a typical one needs."""
    sizes = np.abs(np.array(list(values), dtype=float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    is_whole = (sizes % 1 == 0).all()
    decimals = 0 if is_whole else max(0, digits - 1 - int(np.floor(np.log10(np.median(sizes)))))

    def write(value: float) -> str:
        if decimals > 5 or (value != 0 and round(value, decimals) == 0):
            return number(value, 2)
        return f"{value + 0:,.{decimals}f}".replace("-", "−")

    return write


def percent(share: float) -> str:
    """A share, with a decimal below 10%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.{int(0 < abs(share) < 0.0995)}%}".replace("-", "−")


def chance(value: float) -> str:
    """A p- or q-value, with a third digit where two would hide which side of the limit it is on."""
    return number(value, 2 + (float(f"{value:.2g}") == FALSE_DISCOVERY_RATE))


def evidence(symbol: str, value: float) -> str:
    """`q = 0.02`, for prose. Far smaller values come from a fitted tail, and mean little."""
    return f"{symbol} < {_LEAST_QUOTED}" if value < _LEAST_QUOTED else f"{symbol} = {chance(value)}"


def time_unit(column: str) -> str:
    """`weeks`, for a time column such as `week` or `week_num`, and otherwise `units of visit`."""
    words = re.split(r"[\W_]+", column.lower())
    units = [word for word in words if re.fullmatch("(hour|day|week|month|year)s?", word)]
    return f"{units[0].removesuffix('s')}s" if len(units) == 1 else f"units of {column}"


def visit_labels(columns: Columns, *times: float) -> str:
    """` (“pre” to “post”)`, to follow times that `state_order` has labels for."""
    if not columns.state_order or columns.time_origin == "subject":
        return ""
    labels = {time: label for label, time in ordered_times(columns.state_order).items()}
    if not labels.keys() >= set(times):
        return ""
    return f" ({' to '.join(dict.fromkeys(f'“{labels[time]}”' for time in times))})"


def listed(items: Iterable[str], most: int = 8, conjunction: str = "and") -> Markup:
    """`a, b and c`, or `a, b and 3 more`, as markup: pass it through `rich`, not an f-string."""
    items = list(items)
    if len(items) > most:
        items = [*items[:most], f"{len(items) - most:,} more"]
    parts = filter(None, [Markup(", ").join(items[:-1]), *items[-1:]])
    return Markup(f" {conjunction} ").join(parts)
