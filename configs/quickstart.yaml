# A good solo player in a few seconds:  town train quickstart
# Every key but `game` has a default; docs/reference/config.md lists them all.
game: town66_solo
seed: 0
total_timesteps: 100_000 # the learner's moves
checkpoint_every: 50_000
num_envs: 128 # each update learns from num_envs × ppo.n_steps moves

policy:
  features: 1 # the newest description of moves
  net_arch: [32]

ppo: # named as in Stable-Baselines3
  learning_rate: 8e-3
  batch_size: 512
  gae_lambda: 0.7
  ent_coef: 0.12
  vf_coef: 0.15
