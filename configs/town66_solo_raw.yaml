# A baseline that learns from the observation alone:  town train town66_solo_raw
game: town66_solo
total_timesteps: 1_200_000
checkpoint_every: 300_000
optimizer: soap

policy:
  kind: equivariant

ppo:
  gae_lambda: 0.5
  ent_coef: 0.04
  vf_coef: 0.05

evaluation:
  every: 150_000
  games: 600
