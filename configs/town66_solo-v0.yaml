# The config that trained the agent ppo-v0:  town train town66_solo-v0
game: town66_solo
options:
  flips: 2
seed: 0
total_timesteps: 9_000_000
checkpoint_every: 1_000_000
num_envs: 128

policy:
  kind: moves # scores each legal move by the position that it leads to
  features: 0
  net_arch: [64, 64]

ppo:
  learning_rate: 3e-3
  n_steps: 16
  batch_size: 512
  gae_lambda: 0.6 # low, because the critic is soon more accurate than one game's noisy result
  ent_coef: 0.06
  vf_coef: 0.1 # low, because returns are counted in tiles, which makes the value loss large

evaluation:
  games: 1000
