"""Finds the topics, and each sample's shares of them. This is the only code that uses torch.

Start at `training`. It takes a non-negative matrix factorisation (NMF) from `warm_start`, and
improves it with the loss in `autoencoder`, which includes the GP in `covariate_module`. `shares`
infers any sample's shares once the topics are fixed. `growing` gives quick NMFs of many sizes,
and `reference` takes the topics from another study.
"""
