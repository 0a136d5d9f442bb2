# @package _global_
# Robust PLR on the walker (Parker-Holder et al., 2022).
defaults:
  - base/walker
  - override /curriculum: robust_plr

curriculum:
  generator: design
  buffer:
    min_fill: 0.5
    capacity: 1000
    score: positive_value_loss
    transform: rank
    temperature: 0.1
    staleness: 0.5
    replay_prob: 0.5
