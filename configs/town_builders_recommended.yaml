# ppo-v1 fine-tuned on the recommended rules, for the check in docs/reference/balance.md:
#   town train town_builders_recommended --out runs/tuned
game: town_builders
options:
  characters:
    - {name: patron, invest: 4, skill: vp}
    - {name: planner, invest: 3, skill: anywhere}
    - {name: architect, invest: 2, skill: extend}
    - {name: banker, invest: 3, skill: none}
    - {name: specialist, invest: 2, skill: same_town}
    - {name: broker, invest: 2, skill: move}
    - {name: lobbyist, invest: 1, skill: swap}
start_from: ppo-v1
total_timesteps: 2_000_000
checkpoint_every: 2_000_000
num_envs: 1024

ppo:
  learning_rate: 1e-3
  n_steps: 16
  batch_size: 1024
  gae_lambda: 0.9
  ent_coef: 0.05
  vf_coef: 0.5

self_play:
  player_counts: [3, 4, 5]
  opponents: {self: 1}

evaluation:
  games: 1000
  against: [ppo-v1]
