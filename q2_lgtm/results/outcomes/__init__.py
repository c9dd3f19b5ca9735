"""A model that predicts an outcome (`model.py`), and how well it does (`findings.py`)."""
