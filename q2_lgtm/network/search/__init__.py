"""Structure learning: which parents each feature takes.

Start with `structure.py`, which runs the stages of a search and fits what they find.
`family_scores.py` scores a set of parents, `algorithms.py` chooses among hill climbing, K2 and
annealing, and `bootstrap.py` repeats the search on resamples of the subjects.
"""
