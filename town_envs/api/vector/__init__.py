"""Vector environments: one seat in each of many games."""
