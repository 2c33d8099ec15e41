# A good solo player in about a minute:  town train quickstart
# Every key but `game` has a default; docs/training.md lists them all.
game: town66_solo
seed: 0
total_timesteps: 400_000 # the learner's moves
checkpoint_every: 100_000
num_envs: 64 # each update learns from num_envs × ppo.n_steps moves

ppo: # named as in Stable-Baselines3
  learning_rate: 4e-3
  ent_coef: 0.08
  vf_coef: 0.03
