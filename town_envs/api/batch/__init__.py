"""The batch: many games at once, each for whichever seat is to move."""
