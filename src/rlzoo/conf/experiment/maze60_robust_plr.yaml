# @package _global_
# Robust PLR with 0 to 60 walls (Parker-Holder et al., 2022).
defaults:
  - base/maze
  - override /curriculum: robust_plr

total_steps: 328_000_000
env: {walls: 60, variable_walls: true}
curriculum:
  generator: design
  buffer:
    min_fill: 0.5
    reject_unsolvable: false
    capacity: 4000
    score: positive_value_loss
    transform: rank
    temperature: 0.3
    staleness: 0.3
    replay_prob: 0.5
