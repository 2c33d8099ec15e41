# Trains ppo-v1 further with PPO:  town train town66_solo_continued
game: town66_solo
start_from: ppo-v1
seed: 0
total_timesteps: 33_000_000
checkpoint_every: 6_600_000
keep_checkpoints: 5
num_envs: 1024
optimizer: soap

ppo:
  learning_rate: 1.5e-3
  n_steps: 16
  batch_size: 4096
  gae_lambda: 0.7
  ent_coef: 0.05
  vf_coef: 0.15

evaluation:
  games: 2000
