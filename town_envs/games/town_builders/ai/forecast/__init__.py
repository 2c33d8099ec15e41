"""How a game of Town Builders is likely to end, for version 1 of the move features.

Checkpoints depend on every number here, so it never changes.
"""
