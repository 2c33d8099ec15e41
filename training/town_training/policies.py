"""Zips that Stable-Baselines3 saved from our models look for their policy under this name."""

from town_training.learning.move_policy import MovePolicy

__all__ = ["MovePolicy"]
