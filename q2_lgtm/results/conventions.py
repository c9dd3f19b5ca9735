"""What all findings share: the name of an aggregate, and the levels of tests and intervals."""

ALL = "all"  # the aggregate over responses, and the level of a curve that has no groups
FALSE_DISCOVERY_RATE = 0.05  # a covariate is significant at or below this q-value
COVERAGE = 0.95  # of every band and interval of an effect
