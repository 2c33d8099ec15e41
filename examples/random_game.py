"""Three random agents play a game of TOWN66 through PettingZoo's loop."""

from town_envs import town66_v0

env = town66_v0.env(num_players=3, render_mode="ansi", spectator=True)
env.reset(seed=7)
for seat, agent in enumerate(env.agents):
    env.action_space(agent).seed(seat)

for agent in env.agent_iter():
    observation, reward, terminated, truncated, info = env.last()
    if terminated:
        print(f"{agent} gets the reward: {reward:+}")
    env.step(None if terminated else env.action_space(agent).sample(observation["action_mask"]))
print(env.render())
