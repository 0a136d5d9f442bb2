# @package _global_
# ACCEL on the walker, from easy terrain (Parker-Holder et al., 2022).
defaults:
  - base/walker
  - override /curriculum: accel

curriculum:
  editor: {edits: 3, prob: 1.0, parents: hard}
  buffer:
    min_fill: 0.5
    capacity: 1000
    score: positive_value_loss
    transform: rank
    temperature: 0.1
    staleness: 0.5
    replay_prob: 0.9
