"""What a game must provide, and all that is written once on top of it."""
