"""One search for all games: sequential halving at the root, over an evaluator of moves."""
