# @package _global_
defaults:
  - acktr/control

optimizer:
  schedule: {span: 30_000_000}
