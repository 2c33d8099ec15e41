title: Which rules should be printed?
question: >-
  The aim is every seat within 4 points of its fair share of the wins, no character dealt more
  than 8 points above it, and skill that counts no less than in the draft.
game: town_builders
players: [3, 4, 5]
agent: search-v0:32
games: 1200
charts: [win_by_seat, win_by_character, skill]
variants:
  draft:
  recommended:
    characters:
      - {name: patron, invest: 4, skill: vp}
      - {name: planner, invest: 3, skill: anywhere}
      - {name: architect, invest: 2, skill: extend}
      - {name: banker, invest: 3, skill: none}
      - {name: specialist, invest: 2, skill: same_town}
      - {name: broker, invest: 2, skill: move}
      - {name: lobbyist, invest: 1, skill: swap}
