title: Do majorities outweigh the colour bonus when points widen with the row?
question: >-
  The rows pay 1, 2, 4, 7, 11 instead of 1, 2, 3, 4, 5.
game: town_builders
players: 4
agent: expert-v1:16
games: 1600
charts: winner_lead
variants:
  draft:
  widening points: {row_vp: [1, 2, 4, 7, 11]}
