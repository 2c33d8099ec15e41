"""Trained networks as data that compiled code runs. Nothing here needs torch."""
