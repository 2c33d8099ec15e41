"""Environments of one game: PettingZoo's and Gymnasium's."""
