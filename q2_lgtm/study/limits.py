"""The largest inputs that are accepted."""

from q2_lgtm.study.errors import InputError

MAX_SAMPLES = 1_000_000
MAX_FEATURES = 2_000_000
MAX_CELLS = 300_000_000  # non-zero ones
MAX_COVARIATES = 200
MAX_LEVELS = 500  # of one covariate
MAX_LEVELS_WITH_CURVES = 30  # with more, a covariate's effects are steady over time


def check_limit(count: int, limit: int, owner: str, things: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{owner} has {count:,} {things}, and the limit is {limit:,}. {remedy}")
