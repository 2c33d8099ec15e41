title: Would a fourth colour reward managing one's colours more?
question: >-
  Three yellow town cards join the nine from which the ring is drawn.
game: town_builders
players: 4
agent: expert-v1:16
games: 1600
charts: winner_lead
variants:
  draft:
  four colours: {colours: 4}
