# @package _global_
defaults:
  - override /network: maze

total_steps: 20_000_000
test: {every_steps: 2_000_000}
