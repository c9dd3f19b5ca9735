"""Scoring any method on held-out data: folds, tasks, baselines, metrics and paired comparisons.

Nothing here knows a model. Start with `tasks.py`, which says what is held out, and end with
`paired_comparison.py`, which says whether one method beat another.
"""
