"""How well a network predicts subjects that it has not seen.

Start with `cross_validation.py`. `consensus.py` chooses the size of the consensus network.
"""
