# @package _global_
defaults:
  - a2c/control

optimizer:
  schedule: {min_span: 30_000_000}
