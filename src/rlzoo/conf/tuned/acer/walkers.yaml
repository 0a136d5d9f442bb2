# @package _global_
defaults:
  - acer/control

optimizer:
  schedule: {span: 30_000_000}
total_steps: 30_000_000
