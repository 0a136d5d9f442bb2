# @package _global_
# PAIRED with entropy bonuses on Bézier tracks (Mediratta et al., 2023).
defaults:
  - base/car
  - override /curriculum: high_entropy_paired

algo: {entropy_weight: 0.0167}
curriculum:
  teacher: {algo: {entropy_weight: 0.1}, normalize_reward: true}
