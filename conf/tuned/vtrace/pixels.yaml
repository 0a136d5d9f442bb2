# @package _global_
defaults:
  - override /replay: uniform

num_envs: 16
unroll_length: 16
warmup_steps: 1024
algo: {reduction: mean, lam: 0.95}
backend: {max_lag: 1}
replay: {capacity: 20_000}
optimizer:
  lr: 5e-4
  max_grad_norm: 1.0
  schedule: {shape: linear, final: 0.1, span: 10_000_000}
