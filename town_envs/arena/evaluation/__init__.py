"""Evaluation, tournaments with Elo ratings, and comparisons."""
