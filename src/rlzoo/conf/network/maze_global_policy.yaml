# @package _global_
# The maze student, seeing the whole maze in place of its window. It plays mazes of one size only.
defaults:
  - maze@network

env: {full_grid: true}
preprocess:
  select: {keys: [grid, heading]}
network: {pad_images: false} # as published: the strides leave out only the outer wall
