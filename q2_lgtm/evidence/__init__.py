"""What covariates do to any responses: the design, and the tests.

Start with `covariate_tests.py`, which picks each covariate's test and gives its p-value.
"""
