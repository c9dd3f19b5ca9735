"""A fitted network (`model.py`), its parameters (`parts.py`), and what is found with one."""
