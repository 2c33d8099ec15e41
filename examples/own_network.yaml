game: town66
total_timesteps: 200_000
policy:
  kind: cnn # registered by own_network.py
  kwargs: { channels: 8 }
ppo:
  learning_rate: 5e-4
