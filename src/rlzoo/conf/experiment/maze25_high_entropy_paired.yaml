# @package _global_
# PAIRED with entropy bonuses and 25 walls (Mediratta et al., 2023).
defaults:
  - base/maze
  - override /curriculum: paired

algo: {entropy_weight: 0.005}
curriculum:
  teacher:
    algo: {entropy_weight: 0.01}
    network: {convs: [[128, 3, 1]], core: lstm}
