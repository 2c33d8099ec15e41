"""The search that all games share: sequential halving at the root, with a choice of evaluator."""
