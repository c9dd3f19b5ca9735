"""What all findings share: the name of an aggregate, and the levels of tests and intervals."""

from enum import Enum

ALL = "all"  # the aggregate over responses, and the level of a curve that has no groups
FALSE_DISCOVERY_RATE = 0.05  # a covariate is significant at or below this q-value
COVERAGE = 0.95  # of every band and interval of an effect
MIN_PREVALENCE = 0.1  # by default, of the samples that a tested feature must be found in
NO_TEST = "none: "  # how a `test` column begins to say why there is none
N_REARRANGEMENTS = 2000  # of a covariate in its test: a p-value of 0.05 is then known to 0.005


class Test(str, Enum):
    """How a covariate is tested. The values are what a result's `test` column says."""

    __test__ = False  # not one of pytest's

    PERMUTATION = "permutation between subjects"
    SIGN_FLIP = "sign flips of subjects"
    SHIFT = "shifts within subjects"
    TREND = "sign flips of subjects' trends"
    SCHEDULE_SHIFT = "shifts of the shared schedule"
    PAIRED_SIGN_FLIP = "paired change, by sign flips of subjects"
    PAIRED_SHIFT = "paired change, by shifts within subjects"
    RESEMBLANCE = "permutation of subjects' later samples"
