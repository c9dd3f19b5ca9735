"""The dynamic Bayesian network: which features predict which, within a visit and at the next.

Start with `fitting.py`. A study becomes a panel (`preparation`), which is laid out as regressions
(`regression`). A search picks each feature's parents (`search`), and every candidate edge gets a
p-value and a q-value (`edges`). The fitted network is used by `inference`, and scored by
`evaluation`. docs/network-model.md has the model, and validation-network.md its error rates.

- A *variable* is a covariate, the phenotype or time, and a *level* is one of its categories.
- A feature's value is its *trend*, plus a *subject intercept*, plus a *deviation*.
- A *transition* is a pair of consecutive samples, and its residual is an *innovation*.
- A *contemporaneous* edge joins the innovations of two features of one layer.
- A *family* is a child with its parents; a `HypothesisFamily` is a set of tests.

An unnamed number of 1e-6 or less only keeps a divisor, a log or a pivot away from zero.
"""
