# @package _global_
# PAIRED with 25 walls (Jiang et al., 2021).
defaults:
  - base/maze
  - override /curriculum: paired

curriculum:
  teacher:
    algo: {entropy_weight: 0.0}
    network: {convs: [[128, 3, 1]], core: lstm}
