# The config that trained the agent ppo-v0:  town train town66-v0
game: town66
seed: 0
total_timesteps: 7_000_000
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
  gae_lambda: 0.7
  ent_coef: 0.04
  vf_coef: 0.5

self_play:
  player_counts: [2, 3, 4]
  opponents: # the opponent in each other seat is drawn with these weights
    self: 0.45 # the network that is being trained
    past: 0.2 # frozen earlier copies of that network
    greedy: 0.3
    random: 0.05
  snapshot_every: 500_000

evaluation:
  games: 1000
  against: [random, greedy]
