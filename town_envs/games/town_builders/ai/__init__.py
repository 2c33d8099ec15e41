"""Strategy for Town Builders, which the rules know nothing of."""
