# Trains an agent that beats ppo-v0 in a few seconds:  town train town66_quick
game: town66
seed: 0
total_timesteps: 600_000
checkpoint_every: 200_000
num_envs: 256

policy:
  features: 1
  rival_values: true
  net_arch: [64, 32]

ppo:
  learning_rate: 4e-3
  batch_size: 1024
  gae_lambda: 0.85
  ent_coef: 0.08
  vf_coef: 0.5

self_play:
  player_counts: [2, 3, 4]
  opponents: { self: 0.85, greedy: 0.15 }

evaluation:
  against: [greedy]
