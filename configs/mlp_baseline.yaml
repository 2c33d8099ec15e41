# A plain MLP over the raw observation, to compare against:  town train mlp_baseline
# It works for any game:  town train mlp_baseline --set game=town66
game: town66_solo
total_timesteps: 4_000_000
checkpoint_every: 1_000_000

policy:
  kind: mlp # with its own PPO defaults, the best of the few settings that were tried
  net_arch: [64, 64]

evaluation:
  every: 500_000
  games: 600
  against: [greedy]
