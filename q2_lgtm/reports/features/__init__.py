"""The reports of single features and metrics. Start with `summary.py`.

Another page takes its parts from one `EffectsView` (`view.py`): `effect_findings`,
`effects_section` and the parts of `methods`. It may do so once for features and once for metrics.
"""
