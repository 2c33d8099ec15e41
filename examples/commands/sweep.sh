# Train two learning rates with three seeds each, and compare them. These runs are very short.
town train quickstart --set total_timesteps=4096 --set num_envs=64 --set evaluation.every=1024 --seeds 0,1,2 --vary "ppo.learning_rate=[0.0001,0.003]" --out sweep
town compare sweep --games 200 --plot sweep.png
