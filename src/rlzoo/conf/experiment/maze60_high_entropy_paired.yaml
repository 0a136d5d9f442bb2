# @package _global_
# PAIRED with entropy bonuses and 0 to 60 walls (Mediratta et al., 2023).
defaults:
  - base/maze
  - override /curriculum: paired

env: {walls: 60, variable_walls: true}
algo: {entropy_weight: 0.005}
curriculum:
  teacher:
    algo: {entropy_weight: 0.05}
    network: {convs: [[128, 3, 1]], core: lstm}
