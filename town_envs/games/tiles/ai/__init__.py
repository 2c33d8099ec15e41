"""Strategy for the tile games, which the rules know nothing of."""
