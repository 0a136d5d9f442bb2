# @package _global_
defaults:
  - override /preprocess: normalize

total_steps: 1_000_000
