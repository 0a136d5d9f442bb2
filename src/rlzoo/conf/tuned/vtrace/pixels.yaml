# @package _global_
defaults:
  - override /replay: uniform

num_envs: 16
unroll_length: 16
warmup_steps: 1024
algo: {reduction: mean, lam: 0.9, entropy_weight: 0.007}
backend: {max_lag: 1}
replay: {capacity: 20_000}
optimizer:
  lr: 7e-4
  eps: 1e-6
  max_grad_norm: 1.0
  schedule: {shape: linear, final: 0.35, span: 1_000_000}
