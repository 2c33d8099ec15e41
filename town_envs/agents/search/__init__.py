"""One search for all games: `halving` chooses among moves by asking an evaluator about them."""
