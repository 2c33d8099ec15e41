"""Policies in torch, their optimizers, and the Stable-Baselines3 models around them."""

# Zips that were saved from 0.1.0 look for it here.
from town_training.policies.move_policy import MovePolicy as MovePolicy
