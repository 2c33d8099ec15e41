# ppo-v1 goes on learning, from its own search:  town train town_builders_search
game: town_builders
algorithm: search
start_from: ppo-v1
seed: 0
total_timesteps: 650_000 # searched moves
checkpoint_every: 130_000
keep_checkpoints: 5
optimizer: soap

search:
  simulations: 32 # with fewer it looks only one move ahead, and learns the errors of its own values
  games: 128
  buffer: 2048
  reuse: 2
  batch_size: 2048
  learning_rate: 2e-4
  epsilon: 0.05
  gate_games: 0 # an update gains far less than a gate could see

self_play:
  player_counts: [3, 3, 4, 5] # small tables give fewer moves a game

evaluation:
  games: 1000
  against: [ppo-v1]
