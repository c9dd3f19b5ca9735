"""Cross-validation of the topic model, with the folds and baselines of `q2_lgtm.validation`.

Start at `fold_scores`, which scores predictions. `topic_quality` scores the topics themselves, and
`series` picks the values that the report plots.
"""
