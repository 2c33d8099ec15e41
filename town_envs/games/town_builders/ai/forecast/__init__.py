"""Forecasts how a game of Town Builders will end, for version 1 of the move features.

Checkpoints depend on every number in this package, so its results must never change.
"""
