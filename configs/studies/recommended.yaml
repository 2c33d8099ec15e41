title: Which rules should be printed?
question: >-
  The smallest change to the draft that brings every seat, and every character dealt, close to its
  fair share of the wins.
game: town_builders
players: [3, 4, 5]
agent: search:16
games: 1600
variants:
  draft:
  recommended: {last_round: finish, start_cubes: 4}
