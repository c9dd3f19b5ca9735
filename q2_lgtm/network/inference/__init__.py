"""What a fitted network says of a subject: posteriors and forecasts.

Start with `posterior.py` or `forecast.py`. Both run `kalman_filter.py` on the model of
`state_space.py`, whose distributions `parameters.py` estimates from a learnt structure.
"""
