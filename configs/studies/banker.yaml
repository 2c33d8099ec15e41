title: Is opening with the banker too strong?
question: >-
  The banker's two extra cubes matter most when hands are small. Do 3 or 4 starting cubes take
  the edge off?
game: town_builders
players: [3, 4, 5]
agent: expert-v1:16
games: 1600
charts: win_by_character
variants:
  draft:
  3 starting cubes: {start_cubes: 3}
  4 starting cubes: {start_cubes: 4}
