title: Do the starting points make the seats fair?
question: >-
  Seat 0 starts with no points, seat 1 with one, and so on. The same games are also scored
  without them.
game: town_builders
players: [3, 4, 5]
agent: expert-v1:16
games: 1600
charts: win_by_seat
variants:
  draft:
