"""Self-play: seating the learner and its opponents, and recording the learner's decisions."""
