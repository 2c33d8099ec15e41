title: Which answers survive other card layouts?
question: >-
  The draft gives no layout, and five rows of two slots is an assumption. The other studies' main
  changes are tried again on four rows of two and four rows of three, each compared with the
  unchanged rules on its own layout.
game: town_builders
players: 4
agent: expert-v1:16
games: 800
charts: win_by_seat
variants:
  draft:

  4x2: &4x2 {row_slots: [2, 2, 2, 2], row_vp: [1, 2, 3, 4]}
  4x2, 4 starting cubes: {<<: *4x2, start_cubes: 4}
  4x2, two more characters:
    <<: *4x2
    characters: &nine
      - {name: patron, invest: 4, skill: vp}
      - {name: planner, invest: 3, skill: anywhere}
      - {name: architect, invest: 2, skill: extend}
      - {name: banker, invest: 2, skill: cubes}
      - {name: specialist, invest: 2, skill: same_town}
      - {name: broker, invest: 2, skill: move}
      - {name: lobbyist, invest: 1, skill: swap}
      - {name: new_1, invest: 1, skill: extend}
      - {name: new_3, invest: 3, skill: same_town}
  4x2, max_only: {<<: *4x2, colour_bonus: max_only}
  4x2, four colours: {<<: *4x2, colours: 4}
  4x2, widening points: {<<: *4x2, row_vp: [1, 2, 4, 7]}

  4x3: &4x3 {row_slots: [3, 3, 3, 3], row_vp: [1, 2, 3, 4]}
  4x3, 4 starting cubes: {<<: *4x3, start_cubes: 4}
  4x3, two more characters: {<<: *4x3, characters: *nine}
  4x3, max_only: {<<: *4x3, colour_bonus: max_only}
  4x3, four colours: {<<: *4x3, colours: 4}
  4x3, widening points: {<<: *4x3, row_vp: [1, 2, 4, 7]}
compare_with:
  4x2, 4 starting cubes: 4x2
  4x2, two more characters: 4x2
  4x2, max_only: 4x2
  4x2, four colours: 4x2
  4x2, widening points: 4x2
  4x3, 4 starting cubes: 4x3
  4x3, two more characters: 4x3
  4x3, max_only: 4x3
  4x3, four colours: 4x3
  4x3, widening points: 4x3
