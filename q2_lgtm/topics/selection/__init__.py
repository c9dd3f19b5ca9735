"""Choosing the number of topics.

`trials` fits each number and scores it on held-out samples, in full or quickly for `auto`. `rules`
turns those scores into a recommendation, and `alignment` follows the topics from one number to the
next.
"""
