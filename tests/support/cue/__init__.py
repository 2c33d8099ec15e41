"""A solo game of one decision: repeat a cue. Each option takes away one way to learn that."""
