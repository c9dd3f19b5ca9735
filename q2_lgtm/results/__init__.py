"""Fitted models and findings as plain dataclasses, and their storage.

Models write these and reports read them, so neither imports the other. Start with `result.py`.
`storage.py` saves and loads any of them, and `migrations.py` opens older versions.
"""
