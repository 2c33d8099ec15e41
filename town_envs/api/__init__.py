"""PettingZoo, Gymnasium, batch and vector environments, each written once for all games."""
