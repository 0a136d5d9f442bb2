# @package _global_
# Minimax with 25 walls (Jiang et al., 2021).
defaults:
  - base/maze
  - override /curriculum: minimax

algo: {entropy_weight: 0.01}
curriculum:
  teacher:
    algo: {entropy_weight: 0.0}
    network: {convs: [[128, 3, 1]]}
