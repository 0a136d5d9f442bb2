# @package _global_
defaults:
  - override /replay: uniform

num_envs: 8
unroll_length: 16
algo: {reduction: mean, gamma: 0.998, lam: 0.97, entropy_weight: 0.002, policy_cloning_weight: 0.003}
replay: {capacity: 20_000, share: 0.75}
optimizer:
  lr: 3e-3
  schedule: {shape: linear, final: 0.03, span: auto, min_span: 1_000_000}
