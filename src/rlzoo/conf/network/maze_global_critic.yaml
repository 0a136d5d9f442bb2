# @package _global_
# The maze student, with a value that also sees the whole maze.
defaults:
  - maze@network

env: {full_grid: true}
network: {critic_keys: [grid], pad_images: false} # as published: the strides leave out only the outer wall
