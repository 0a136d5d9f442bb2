# @package _global_
defaults:
  - a2c/control

optimizer:
  schedule: {span: 30_000_000}
