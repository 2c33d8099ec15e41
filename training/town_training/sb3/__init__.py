"""Support for Stable-Baselines3: its models, and its callbacks in a run of any algorithm."""
