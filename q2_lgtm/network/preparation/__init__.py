"""From a study to the panel that a network is learnt on: chosen features, as standard values.

Start with `panel.py`. It takes logs (`logs.py`), picks features (`feature_selection.py`), removes
their trends (`trend.py`, `scaling.py`) and pairs consecutive samples (`transitions.py`).
"""
