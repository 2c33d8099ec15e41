"""Strategy for TOWN66, which the rules know nothing of."""
