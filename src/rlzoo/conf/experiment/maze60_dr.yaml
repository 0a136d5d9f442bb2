# @package _global_
# Domain randomisation with 0 to 60 walls (Parker-Holder et al., 2022).
defaults:
  - base/maze
  - override /curriculum: dr

env: {walls: 60, variable_walls: true}
curriculum: {generator: design, lookahead: 1}
