"""What the microbiome says of a subject's outcome.

To predict one, `histories.py` says which visits each prediction may see, `summaries.py` turns them
into numbers, and `fitting.py` joins `learners.py` to `calibration.py`. `cross_validation.py` does
all that again for each fold, and `evaluation.py` gathers the results. Start with `fitting.py`.

`feature_ranking.py` stands apart: it ranks features by subjects' means, without regard to time.
"""
