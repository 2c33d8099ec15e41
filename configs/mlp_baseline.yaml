# A baseline: a plain MLP that sees only the observation. Run it with:  town train mlp_baseline
# To train it on another game:  town train mlp_baseline --set game=town66
game: town66_solo
total_timesteps: 4_000_000
checkpoint_every: 1_000_000

policy:
  kind: mlp # uses the mlp's PPO defaults, which were the best of the few settings tried
  net_arch: [64, 64]

evaluation:
  every: 500_000
  games: 600
  against: [greedy]
