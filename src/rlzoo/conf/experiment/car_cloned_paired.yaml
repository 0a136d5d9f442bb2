# @package _global_
# PAIRED with cloning on Bézier tracks (Mediratta et al., 2023).
defaults:
  - base/car
  - override /curriculum: cloned_paired

algo: {entropy_weight: 0.00167}
curriculum:
  teacher: {algo: {entropy_weight: 0.05}, normalize_reward: true}
  cloning: {weight: 0.5, every: 10}
