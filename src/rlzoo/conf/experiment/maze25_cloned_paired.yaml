# @package _global_
# PAIRED with mutual cloning and 25 walls (Mediratta et al., 2023).
defaults:
  - base/maze
  - override /curriculum: paired

algo: {entropy_weight: 0.005}
curriculum:
  cloning: {weight: 0.1, every: 25}
  teacher:
    algo: {entropy_weight: 0.05}
    network: {convs: [[128, 3, 1]], core: lstm}
