"""The QIIME 2 interface: the only code that imports the framework.

Each area's folder registers its actions in `__init__.py`, and has their `methods`, `pipelines`,
help texts (`parameters`), semantic `types` and usage `examples`. Start with `topics/methods.py`.
`study_parameters.py` and `settings_objects.py` say how many actions share parameters.
"""
