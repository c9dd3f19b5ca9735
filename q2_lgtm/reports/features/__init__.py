"""The reports of single features and metrics. Start with `summary.py`."""
