"""What a fitted topic model says about its covariates.

`sobol` says how much each explains, `curves` draws the latent functions, and `contrasts` compares
levels. Curves and contrasts are means from `standardised`, and every band and interval comes from
`bootstrap`. P-values use none of these: `topic_tests` hands the shares to `q2_lgtm.evidence`.
"""
