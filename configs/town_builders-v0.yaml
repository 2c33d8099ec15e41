# What made ppo-v0:  town train town_builders-v0
game: town_builders
seed: 0
total_timesteps: 6_000_000
checkpoint_every: 1_000_000
num_envs: 1024 # many games at once keep the opponents' batches large

policy:
  kind: moves # scores each legal move by the position that it leads to
  features: 0
  rival_values: false
  net_arch: [96, 64]

ppo:
  learning_rate: 3e-3
  n_steps: 8
  batch_size: 512
  n_epochs: 2
  gae_lambda: 0.8
  ent_coef: 0.03
  vf_coef: 0.5

self_play:
  player_counts: [3, 4, 5]
  opponents: # each other seat of each game is drawn by these weights
    self: 0.4 # the policy as it is now
    past: 0.15 # frozen snapshots of it
    greedy: 0.4
    random: 0.05
  snapshot_every: 500_000

evaluation:
  games: 1000
  against: [random, greedy]
