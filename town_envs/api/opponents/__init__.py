"""How a player is asked for moves (`bots`), the game loop (`players`), and a learner's table."""
