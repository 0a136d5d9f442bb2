# @package _global_
# PAIRED on Bézier tracks (Jiang et al., 2021).
defaults:
  - base/car
  - override /curriculum: paired

curriculum:
  teacher: {algo: {entropy_weight: 0.0}, normalize_reward: true}
