# @package _global_
defaults:
  - override /network: mlp_control
  - override /preprocess: control

total_steps: 30_000_000
test: {every_steps: 3_000_000}
