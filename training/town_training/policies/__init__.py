"""Policies in torch, with their optimizers and their conversions to agents and checkpoints."""

# Zips that were saved with release 0.1.0 import `MovePolicy` from this module.
from town_training.policies.move_policy import MovePolicy as MovePolicy
