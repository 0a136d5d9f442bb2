# @package _global_
defaults:
  - override /replay: poisson

total_steps: 300_000
num_envs: 16
unroll_length: 16
algo: {gamma: 0.99, entropy_weight: 0.003}
replay: {capacity: 20_000, poisson_mean: 2.0}
optimizer:
  lr: 2e-3
  schedule: {shape: linear, final: 0.03, span: auto, min_span: 300_000}
