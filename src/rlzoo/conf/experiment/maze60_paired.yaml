# @package _global_
# PAIRED with 0 to 60 walls (Parker-Holder et al., 2022).
defaults:
  - base/maze
  - override /curriculum: paired

env: {walls: 60, variable_walls: true}
curriculum:
  teacher:
    algo: {entropy_weight: 0.0}
    network: {convs: [[128, 3, 1]], core: lstm}
