# @package _global_
defaults:
  - control

optimizer:
  schedule: {span: 30_000_000}
