"""The evidence for each edge: its p-value, its q-value, and whether it is credible.

Start with `edge_table.py`, which takes these steps in order:

- `hypotheses.py` lists the families of candidate edges, and has every candidate tested.
- `p_values.py` gives each its p-value, by the clustered score test of `score_test.py`.
- `q_values.py` turns p-values into q-values.

`group_comparison.py` asks instead whether an edge differs between groups of subjects.
"""
