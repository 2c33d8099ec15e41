# The config that trained ppo-v1, one network for 2 to 4 players:  town train town66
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
  player_counts: [2, 3, 3, 4, 4] # games with more players involve more luck, so more are played
  opponents: # the opponent in each other seat is drawn with these weights
    self: 0.7 # the network that is being trained
    past: 0.1 # frozen earlier copies of that network
    greedy: 0.2
  snapshot_every: 4_000_000

evaluation:
  games: 1000
  against: [greedy]
