# @package _global_
num_envs: 16
unroll_length: 125
algo: {gamma: 0.99, lam: 0.9, epochs: 4, minibatches: 8, entropy_weight: 0.0}
optimizer:
  lr: 5e-4
  schedule: {shape: linear, final: 0.1, span: auto, min_span: 1_500_000}
