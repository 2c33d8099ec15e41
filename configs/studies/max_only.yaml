title: Would max_only kill even spreading?
question: >-
  The draft pays a player's largest colour once for each colour that is level with it; max_only
  pays it once.
game: town_builders
players: 4
agent: expert-v1:16
games: 1600
charts: winner_spread
variants:
  draft:
  max_only: {colour_bonus: max_only}
