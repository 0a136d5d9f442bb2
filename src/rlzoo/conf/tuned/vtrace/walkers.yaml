# @package _global_
defaults:
  - vtrace/control

optimizer:
  schedule: {min_span: 30_000_000}
