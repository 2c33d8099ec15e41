# Trains an agent that beats ppo-v0 in a few seconds:  town train town_builders_quick
game: town_builders
seed: 0
total_timesteps: 800_000
checkpoint_every: 200_000
num_envs: 256

policy:
  features: 1
  rival_values: true
  net_arch: [64, 32]

ppo:
  learning_rate: 4e-3
  batch_size: 1024
  gae_lambda: 0.9
  ent_coef: 0.05
  vf_coef: 0.5

self_play:
  player_counts: [3, 4, 5]
  opponents: { self: 0.85, greedy: 0.15 }

evaluation:
  against: [greedy]
