# @package _global_
defaults:
  - a3c/vectors

total_steps: 30_000_000
optimizer:
  schedule: {min_span: 30_000_000}
