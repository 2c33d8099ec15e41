title: Seat order in TOWN66, and drawing after the last tile
question: >-
  Does a seat have an edge, and does it matter whether a player who places their last tile draws
  another?
game: town66
players: [2, 3, 4]
agent: expert-v1:16
games: 1600
charts: win_by_seat
variants:
  draw after the last tile:
  no draw: {draw_after_last_tile: false}
