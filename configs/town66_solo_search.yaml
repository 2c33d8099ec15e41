# ppo-v1 goes on learning, from its own search:  town train town66_solo_search
game: town66_solo
algorithm: search
start_from: ppo-v1
seed: 0
total_timesteps: 1_500_000 # searched moves
checkpoint_every: 300_000
keep_checkpoints: 5
optimizer: soap

search:
  simulations: 12 # many cheap targets teach more than a few good ones
  games: 512
  buffer: 4096
  reuse: 3
  batch_size: 1024
  learning_rate: 1e-3
  td_lambda: 0.7 # low, since the critic knows more than one game's luck does
  vf_coef: 0.15 # low, since returns are counted in tiles
  ent_coef: 0.5 # keeps the policy broad, so that the search has moves to try
  gate_games: 0 # an update gains far less than a gate could see

evaluation:
  games: 2000
