title: Should there be two more characters?
question: >-
  One more character investing 1 (new_1) and one more investing 3 (new_3). The draft names no
  skills for them, so three pairs are tried.
game: town_builders
players: 4
agent: expert-v1:16
games: 1600
charts: [picks, win_by_character]
variants:
  draft:
  no skills:
    characters:
      - &patron {name: patron, invest: 4, skill: vp}
      - &planner {name: planner, invest: 3, skill: anywhere}
      - &architect {name: architect, invest: 2, skill: extend}
      - &banker {name: banker, invest: 2, skill: cubes}
      - &specialist {name: specialist, invest: 2, skill: same_town}
      - &broker {name: broker, invest: 2, skill: move}
      - &lobbyist {name: lobbyist, invest: 1, skill: swap}
      - {name: new_1, invest: 1, skill: none}
      - {name: new_3, invest: 3, skill: none}
  1 extends, 3 repeats a town:
    characters: [
      *patron, *planner, *architect, *banker, *specialist, *broker, *lobbyist,
      {name: new_1, invest: 1, skill: extend},
      {name: new_3, invest: 3, skill: same_town},
    ]
  1 gains a point, 3 swaps:
    characters: [
      *patron, *planner, *architect, *banker, *specialist, *broker, *lobbyist,
      {name: new_1, invest: 1, skill: vp},
      {name: new_3, invest: 3, skill: swap},
    ]
