"""The interface that a game must provide, and the code that all games share."""
