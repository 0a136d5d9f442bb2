# @package _global_
# PAIRED with mutual cloning and 0 to 60 walls (Mediratta et al., 2023).
defaults:
  - base/maze
  - override /curriculum: paired

env: {walls: 60, variable_walls: true}
algo: {entropy_weight: 0.005}
curriculum:
  cloning: {weight: 0.01, every: 5}
  teacher:
    algo: {entropy_weight: 0.005}
    network: {convs: [[128, 3, 1]], core: lstm}
