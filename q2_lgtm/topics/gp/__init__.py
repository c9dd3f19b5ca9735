"""The additive Gaussian process (GP) from time, covariates and subject to topic shares.

Start at `components`, which turns a study into a design matrix of the functions in `basis`.
`schedules` finds the columns that a curve over time must not stand in for.
`mixing` turns weights into shares. `fitting` estimates the weights and kernels for fixed topics,
with the optimiser in `posterior_mode`. Everything here is NumPy: only training needs torch.
"""
