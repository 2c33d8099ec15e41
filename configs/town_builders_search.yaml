# ppo-v1 goes on learning, from its own search:  town train town_builders_search
game: town_builders
algorithm: search
start_from: ppo-v1
seed: 0
total_timesteps: 2_000_000 # searched moves
checkpoint_every: 100_000

search:
  simulations: 64
  games: 256
  buffer: 4096
  learning_rate: 3e-4

self_play:
  player_counts: [3, 4, 5]

evaluation:
  games: 1000
  against: [greedy, ppo-v1]
