# DQN on TOWN66 solo, with the network of mlp_baseline:  town train dqn.yaml --import dqn
game: town66_solo
algorithm: dqn
total_timesteps: 1_000_000
checkpoint_every: 500_000
keep_checkpoints: 1 # each checkpoint holds the replay buffer

policy:
  kind: mlp
  net_arch: [64, 64]

dqn:
  learning_rate: 4e-3 # did better than the default, which was the only other rate tried

evaluation:
  every: 100_000
  games: 600
