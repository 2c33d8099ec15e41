# Trains a good solo agent in a few seconds:  town train quickstart
# Every key except `game` has a default. docs/reference/config.md lists all the keys.
game: town66_solo
seed: 0
total_timesteps: 100_000 # the number of moves that the network plays in training
checkpoint_every: 50_000
num_envs: 128 # each update learns from num_envs × ppo.n_steps moves

policy:
  features: 1 # the newest version of the move features
  net_arch: [32]

ppo: # these keys have the same names as in Stable-Baselines3
  learning_rate: 8e-3
  batch_size: 512
  gae_lambda: 0.7
  ent_coef: 0.12
  vf_coef: 0.15
