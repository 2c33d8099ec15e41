"""The games that an algorithm learns from: who sits where, and what the learner's seats did."""
