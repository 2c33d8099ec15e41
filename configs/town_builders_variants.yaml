# Learns from the observation alone, under 1,000 rule sets:  town train town_builders_variants
game: town_builders
options:
  observe_rules: true
variants: train:1000
total_timesteps: 1_200_000
checkpoint_every: 300_000
keep_checkpoints: 4
optimizer: soap

policy:
  kind: equivariant

ppo:
  ent_coef: 0.1

self_play:
  player_counts: [3, 3, 3, 3, 4, 5]
  opponents: { self: 0.8, past: 0.15, random: 0.05 } # no agent of the benchmark's panel

evaluation:
  games: 0 # benchmarks/generalisation.py chooses a checkpoint on the split validation
