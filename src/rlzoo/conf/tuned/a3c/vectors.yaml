# @package _global_
total_steps: 200_000
unroll_length: 32
algo: {entropy_weight: 0.001}
optimizer:
  lr: 7e-4
  eps: 1e-5
  max_grad_norm: 1.0
  schedule: {shape: linear, final: 0.02, span: auto, min_span: 200_000}
