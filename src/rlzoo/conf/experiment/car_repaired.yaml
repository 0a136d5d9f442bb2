# @package _global_
# REPAIRED on Bézier tracks (Jiang et al., 2021).
defaults:
  - base/car
  - override /curriculum: repaired

curriculum:
  teacher: {algo: {entropy_weight: 0.01}, normalize_reward: true}
  buffer:
    min_fill: 0.5
    capacity: 8000
    score: grounded_positive_value_loss
    transform: power
    temperature: 1.0
    staleness: 0.7
    replay_prob: 0.5
    dense_rewards: true
