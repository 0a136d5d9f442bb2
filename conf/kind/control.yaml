# @package _global_
defaults:
  - override /network: mlp_elu
  - override /preprocess: control

total_steps: 1_000_000
