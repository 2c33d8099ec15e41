# ppo-v0 fine-tuned on the recommended rules, for the check in docs/balance.md:
#   town train town_builders_recommended --out runs/tuned
game: town_builders
options:
  last_round: finish
  row_vp: [1, 2, 4, 7, 11]
  start_vp: [0, 0, 0, 0, 0] # the recommended ones differ by table size, and by a point at most
  characters:
    - {name: patron, invest: 4, skill: vp}
    - {name: planner, invest: 3, skill: anywhere}
    - {name: architect, invest: 2, skill: extend}
    - {name: banker, invest: 3, skill: none}
    - {name: specialist, invest: 2, skill: same_town}
    - {name: broker, invest: 2, skill: move}
    - {name: lobbyist, invest: 1, skill: swap}
start_from: ppo-v0
total_timesteps: 2_000_000
checkpoint_every: 2_000_000
num_envs: 1024
threads: 1

ppo:
  learning_rate: 1e-3
  n_steps: 8
  batch_size: 512
  n_epochs: 1
  ent_coef: 0.01
  vf_coef: 0.5

self_play:
  player_counts: [3, 4, 5]
  opponents: {self: 1}

evaluation:
  games: 1000
  against: [ppo-v0]
