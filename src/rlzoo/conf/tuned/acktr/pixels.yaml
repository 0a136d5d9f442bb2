# @package _global_
num_envs: 32
unroll_length: 16
warmup_steps: 1024
algo: {lam: 0.9, value_weight: 1.0}
network: # narrow, since K-FAC's cost grows with the widest layer
  convs: [[32, 8, 4], [64, 4, 2], [32, 3, 1]]
  small_convs: [[16, 3, 2], [32, 2, 2]]
  image_layers: [256]
optimizer:
  period: 40
  schedule: {shape: linear, final: 0.1, span: auto, min_span: 10_000_000}
