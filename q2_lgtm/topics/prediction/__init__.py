"""Predictions of profiles and shares at any visit, with intervals.

Start at `predictions`. A subject with samples gets the *personal layer*, which is not in the paper:
`kernel_weights` weighs the known samples, `base_forecasts` makes three forecasts from them, and
`stacking` combines those. `personal_layer` fits it to out-of-fold predictions, whose errors give
the intervals in `calibration`.

The layer's fixed numbers were chosen on folds of the benchmark cohorts and on simulations
(docs/validation-topics.md). They are empirical. A stored layer's coefficients depend on those in
`kernel_weights` and `base_forecasts`: changing one changes what stored models predict.
"""
