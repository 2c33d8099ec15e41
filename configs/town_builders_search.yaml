# Trains ppo-v1 further by expert iteration:  town train town_builders_search
game: town_builders
algorithm: search
start_from: ppo-v1
seed: 0
total_timesteps: 650_000 # the number of moves that are played with search
checkpoint_every: 130_000
keep_checkpoints: 5
optimizer: soap

search:
  simulations: 32 # a smaller search looks only one move ahead, so it repeats the network's value errors
  games: 128
  buffer: 2048
  reuse: 2
  batch_size: 2048
  learning_rate: 2e-4
  epsilon: 0.05
  gate_games: 0 # no test match, because one update's gain is too small for a match to detect

self_play:
  player_counts: [3, 3, 4, 5] # 3 is listed twice, because three-player games have fewer moves

evaluation:
  games: 1000
  against: [ppo-v1]
