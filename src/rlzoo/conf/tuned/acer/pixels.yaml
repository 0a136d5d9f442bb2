# @package _global_
defaults:
  - override /replay: poisson

num_envs: 16
unroll_length: 16
warmup_steps: 1024
algo: {lam: 0.9, entropy_weight: 0.007}
replay: {capacity: 20_000, poisson_mean: 1.0}
optimizer:
  lr: 5e-4
  eps: 1e-6
  max_grad_norm: 1.0
