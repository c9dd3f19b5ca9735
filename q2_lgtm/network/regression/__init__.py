"""The linear regressions behind a network: their rows, candidate parents and coefficients.

Start with `candidates.py`, which lays a layer out as three regression problems (`design.py`).
`bias_correction.py` estimates coefficients. `closure.py` and `confounders.py` deal with what would
otherwise pass for edges.
"""
