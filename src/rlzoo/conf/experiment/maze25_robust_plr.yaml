# @package _global_
# Robust PLR with 25 walls (Jiang et al., 2021).
defaults:
  - base/maze
  - override /curriculum: robust_plr

algo: {entropy_weight: 0.01}
curriculum:
  generator: design
  buffer:
    min_fill: 0.5
    reject_unsolvable: false
    capacity: 4000
    score: grounded_signed_value_loss
    transform: rank
    temperature: 0.1
    staleness: 0.3
    replay_prob: 0.5
