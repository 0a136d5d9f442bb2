# @package _global_
defaults:
  - acer/control

optimizer:
  schedule: {min_span: 30_000_000}
total_steps: 30_000_000
