"""The pages of `fit_outcome` (`summary.py`) and of its predictions (`predictions.py`)."""
