"""Scoring any method on held-out data: folds, tasks, baselines, metrics and paired comparisons.

Start with `tasks.py`.
"""
