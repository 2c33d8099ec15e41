# Trains ppo-v1 further by expert iteration:  town train town66_solo_search
game: town66_solo
algorithm: search
start_from: ppo-v1
seed: 0
total_timesteps: 1_500_000 # the number of moves that are played with search
checkpoint_every: 300_000
keep_checkpoints: 5
optimizer: soap

search:
  simulations: 12 # many small searches teach the network more than a few large searches
  games: 512
  buffer: 4096
  reuse: 3
  batch_size: 1024
  learning_rate: 1e-3
  td_lambda: 0.7 # low, because the critic is more accurate than one game's noisy result
  vf_coef: 0.15 # low, because returns are counted in tiles, which makes the value loss large
  ent_coef: 0.5 # keeps the policy broad, so that the search has moves to try
  gate_games: 0 # no test match, because one update's gain is too small for a match to detect

evaluation:
  games: 2000
