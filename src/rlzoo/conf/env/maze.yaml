# @package _global_
# Partly observed mazes, as levels for a curriculum.
defaults:
  - override /backend: inline # the whole batch steps sooner than a message can be sent

env:
  name: maze
