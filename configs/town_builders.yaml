# The shipped Town Builders player, ppo-v1, one network for every table size:  town train town_builders
game: town_builders
seed: 0
total_timesteps: 120_000_000
checkpoint_every: 8_000_000
num_envs: 1024

policy:
  kind: moves # scores each legal move by the position that it leads to
  features: 1
  rival_values: true
  net_arch: [128, 64]

ppo:
  learning_rate: 3e-3
  n_steps: 16
  batch_size: 4096
  gae_lambda: 0.9
  ent_coef: 0.05
  vf_coef: 0.5

self_play:
  player_counts: [3, 3, 4, 5] # small tables give fewer moves a game
  opponents: # each other seat of each game is drawn by these weights
    self: 0.85 # the policy as it is now
    past: 0.05 # frozen snapshots of it
    greedy: 0.1
  snapshot_every: 4_000_000

evaluation:
  games: 1000
  against: [greedy]
