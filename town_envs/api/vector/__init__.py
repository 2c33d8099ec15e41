"""The vector environments, in which the user plays one seat in each of many games."""
