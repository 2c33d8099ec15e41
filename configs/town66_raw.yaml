# A baseline that learns from the observation alone:  town train town66_raw
game: town66
total_timesteps: 1_600_000
checkpoint_every: 400_000
optimizer: soap

policy:
  kind: equivariant

ppo:
  learning_rate: 1e-2
  ent_coef: 0.04

self_play:
  player_counts: [2, 2, 2, 2, 3, 4]
  opponents: { self: 0.8, past: 0.15, random: 0.05 } # no greedy, because greedy is the test opponent

evaluation:
  every: 200_000
  games: 400
  against: [greedy]
