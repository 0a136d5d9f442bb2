# @package _global_
# Domain randomisation on the walker (Parker-Holder et al., 2022).
defaults:
  - base/walker
  - override /curriculum: dr

curriculum: {generator: design, lookahead: 1}
