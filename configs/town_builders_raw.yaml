# A baseline that learns from the observation alone:  town train town_builders_raw
game: town_builders
total_timesteps: 1_600_000
checkpoint_every: 400_000
optimizer: soap

policy:
  kind: equivariant

ppo:
  ent_coef: 0.1

self_play:
  player_counts: [3, 3, 3, 3, 4, 5]
  opponents: { self: 0.8, past: 0.15, random: 0.05 } # no greedy, because greedy is the test opponent

evaluation:
  every: 200_000
  games: 400
  against: [greedy]
