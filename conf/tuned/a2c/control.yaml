# @package _global_
num_envs: 32
unroll_length: 8
algo: {lam: 0.9, entropy_weight: 0.0}
optimizer:
  lr: 2e-3
  schedule: {shape: linear, final: 0.03, span: 1_000_000}
