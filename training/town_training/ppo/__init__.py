"""PPO in self-play (Schulman and others, 2017)."""
