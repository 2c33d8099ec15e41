"""The interface of agents (`bots`), the game loop (`lineup`), and opponents (`seating`)."""
