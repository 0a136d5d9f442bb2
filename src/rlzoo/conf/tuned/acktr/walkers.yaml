# @package _global_
defaults:
  - acktr/control

optimizer:
  schedule: {min_span: 30_000_000}
