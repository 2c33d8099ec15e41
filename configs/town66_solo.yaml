# The config that trained the solo agent ppo-v1:  town train town66_solo
game: town66_solo
options:
  flips: 2
seed: 0
total_timesteps: 12_000_000
checkpoint_every: 3_000_000
num_envs: 512

policy:
  kind: moves # scores each legal move by the position that it leads to
  features: 1
  net_arch: [96, 64]

ppo:
  learning_rate: 3e-3
  n_steps: 16
  batch_size: 1024
  gae_lambda: 0.7 # low, because the critic is soon more accurate than one game's noisy result
  ent_coef: 0.1
  vf_coef: 0.15 # low, because returns are counted in tiles, which makes the value loss large

evaluation:
  games: 2000
