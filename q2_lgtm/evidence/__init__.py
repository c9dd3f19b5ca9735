"""What covariates do to any responses: tests, sizes and intervals. It knows no model.

Read in this order:

- `design.py` decides from the metadata alone what is compared with what.
- `score_test.py` tests one such comparison on each response, against the rearrangements of
  `randomisation.py`, and `p_values.py` turns that into a p-value.
- `estimates.py` gives its size and interval.
- `verdicts.py` says whether a covariate matters at all, and `effects.py` what each level does to
  each response.
- `abundances.py`, `features.py` and `diversity.py` turn a table into responses.
"""
