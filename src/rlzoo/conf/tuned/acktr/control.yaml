# @package _global_
num_envs: 32
unroll_length: 20
algo: {lam: 0.95, value_weight: 1.0, entropy_weight: 0.0}
optimizer:
  lr: 0.1
  momentum: 0.5
  schedule: {shape: linear, final: 0.03, span: auto, min_span: 1_000_000}
