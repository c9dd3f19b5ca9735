"""LGTM: topics whose shares follow additive Gaussian processes (GPs).

Start at `fitting`, which calls `factorisation` for the topics, `gp` for their curves, and
`prediction` for the personal layer. `effects` reads a fitted model, `selection` chooses the number
of topics, and `evaluation` cross-validates.

A sample's *profile* is its proportions of the features, a topic's *loadings* are its own, and a
sample's *shares* are its proportions of the topics. Numbers of sections, equations and appendices
are those of the LGTM paper.
"""
