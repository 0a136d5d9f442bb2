# @package _global_
defaults:
  - vtrace/control

optimizer:
  schedule: {span: 30_000_000}
