"""Strategy for TOWN66 solo, which the rules know nothing of."""
