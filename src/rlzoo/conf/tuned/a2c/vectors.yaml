# @package _global_
num_envs: 32
unroll_length: 8
algo: {entropy_weight: 0.001}
optimizer:
  lr: 2e-3
  schedule: {shape: linear, final: 0.03, span: auto, min_span: 1_000_000}
