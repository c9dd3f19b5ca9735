"""What the microbiome says of a subject's outcome.

Start with `feature_ranking.py`.
"""
