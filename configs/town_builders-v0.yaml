# The config that trained the agent ppo-v0:  town train town_builders-v0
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
  opponents: # the opponent in each other seat is drawn with these weights
    self: 0.4 # the network that is being trained
    past: 0.15 # frozen earlier copies of that network
    greedy: 0.4
    random: 0.05
  snapshot_every: 500_000

evaluation:
  games: 1000
  against: [random, greedy]
