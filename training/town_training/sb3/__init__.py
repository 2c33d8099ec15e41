"""Stable-Baselines3 at the edge: its models, and its callbacks in a run of any algorithm."""
