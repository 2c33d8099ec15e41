# A plain MLP over the raw observation, to compare against:  town train mlp_baseline
# It works for any game:  town train mlp_baseline --set game=town66
# In runs of seconds, smaller networks with higher learning rates do no better.
game: town66_solo
total_timesteps: 2_000_000

policy:
  kind: mlp
  net_arch: [256, 256]

ppo:
  learning_rate: 5e-4
  n_epochs: 2
  gae_lambda: 0.95
  ent_coef: 0.01
  vf_coef: 0.5
