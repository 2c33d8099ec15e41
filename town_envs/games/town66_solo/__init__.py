"""TOWN66 for one player."""
