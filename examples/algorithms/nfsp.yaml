# NFSP in two-player TOWN66:  town train nfsp.yaml --import nfsp
game: town66
algorithm: nfsp
total_timesteps: 1_000_000
checkpoint_every: 500_000
keep_checkpoints: 1 # each checkpoint holds both buffers

policy:
  kind: mlp

self_play:
  opponents: {self: 1}

evaluation:
  every: 100_000
  sample: true # the average policy is stochastic, so it must sample its moves
