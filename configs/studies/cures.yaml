title: Which changes make three players' game fair?
question: >-
  Three players are the hardest case. Five changes to the draft are tried in every combination.
game: town_builders
players: 3
agent: ppo-v1
games: 1600
shortlist: 4
variants:
  draft:
vary:
  last_round: [cut, finish]
  start_vp: [[0, 1, 2], [1, 1, 0]]
  start_cubes: [2, 4]
  row_vp: [[1, 2, 3, 4, 5], [1, 2, 4, 7, 11]]
  characters:
    - - &patron {name: patron, invest: 4, skill: vp}
      - &planner {name: planner, invest: 3, skill: anywhere}
      - &architect {name: architect, invest: 2, skill: extend}
      - {name: banker, invest: 2, skill: cubes}
      - &specialist {name: specialist, invest: 2, skill: same_town}
      - &broker {name: broker, invest: 2, skill: move}
      - &lobbyist {name: lobbyist, invest: 1, skill: swap}
    - [*patron, *planner, *architect, {name: banker, invest: 3, skill: none}, *specialist, *broker, *lobbyist]
