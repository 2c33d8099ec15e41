# The config that trained ppo-v1, one network for 3 to 5 players:  town train town_builders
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
  player_counts: [3, 3, 4, 5] # 3 is listed twice, because three-player games have fewer moves
  opponents: # the opponent in each other seat is drawn with these weights
    self: 0.85 # the network that is being trained
    past: 0.05 # frozen earlier copies of that network
    greedy: 0.1
  snapshot_every: 4_000_000

evaluation:
  games: 1000
  against: [greedy]
