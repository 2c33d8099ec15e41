"""Drawing tools, and what is done with a game's drawing. Nothing here knows any one game."""
