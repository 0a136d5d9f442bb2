# @package _global_
defaults:
  - override /preprocess: control

total_steps: 1_000_000
