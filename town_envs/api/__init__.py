"""The PettingZoo, Gymnasium, vector and batch interfaces. Each one works for every game."""
