# @package _global_
defaults:
  - override /network: mlp_control
  - override /preprocess: control

total_steps: 1_000_000
