"""Policies, the collecting of games, and the algorithms that learn from them."""
