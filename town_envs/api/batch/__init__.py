"""The batch interface, in which the user plays every seat of many games at once."""
