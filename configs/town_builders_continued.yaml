# Trains ppo-v1 further with PPO:  town train town_builders_continued
game: town_builders
start_from: ppo-v1
seed: 0
total_timesteps: 70_000_000
checkpoint_every: 14_000_000
keep_checkpoints: 5
num_envs: 2048
optimizer: soap

ppo:
  learning_rate: 1.5e-3
  n_steps: 16
  batch_size: 8192
  gae_lambda: 0.9
  ent_coef: 0.025
  vf_coef: 0.5

self_play:
  player_counts: [3, 3, 4, 5] # 3 is listed twice, because three-player games have fewer moves
  opponents: {self: 0.85, past: 0.05, greedy: 0.1}
  snapshot_every: 4_000_000

evaluation:
  games: 2000
  against: [ppo-v1]
