# @package _global_
# Domain randomisation with 25 walls (Jiang et al., 2021).
defaults:
  - base/maze
  - override /curriculum: dr

algo: {entropy_weight: 0.01}
curriculum: {generator: design, lookahead: 1}
