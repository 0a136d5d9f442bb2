# @package _global_
# Robust PLR on Bézier tracks (Jiang et al., 2021).
defaults:
  - base/car
  - override /curriculum: robust_plr

curriculum:
  generator: design
  buffer:
    min_fill: 0.5
    capacity: 8000
    score: positive_value_loss
    transform: power
    temperature: 1.0
    staleness: 0.7
    replay_prob: 0.5
