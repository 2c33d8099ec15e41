# The shipped TOWN66 player, ppo-v1, one network for every table size:  town train town66
game: town66
seed: 0
total_timesteps: 48_000_000
checkpoint_every: 6_000_000
num_envs: 1024
optimizer: soap

policy:
  kind: moves # scores each legal move by the position that it leads to
  features: 1
  rival_values: true
  net_arch: [128, 64, 64]

ppo:
  learning_rate: 4e-3
  n_steps: 16
  batch_size: 4096
  gae_lambda: 0.75
  ent_coef: 0.08
  vf_coef: 1.0

self_play:
  player_counts: [2, 3, 3, 4, 4] # larger tables have more luck, and need more games
  opponents: # each other seat of each game is drawn by these weights
    self: 0.7 # the policy as it is now
    past: 0.1 # frozen snapshots of it
    greedy: 0.2
  snapshot_every: 4_000_000

evaluation:
  games: 1000
  against: [greedy]
