# @package _global_
# Domain randomisation on Bézier tracks (Jiang et al., 2021).
defaults:
  - base/car
  - override /curriculum: dr
