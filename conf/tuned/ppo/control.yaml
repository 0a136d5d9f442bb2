# @package _global_
num_envs: 16
unroll_length: 64
algo: {gamma: 0.99, lam: 0.95, epochs: 6, minibatches: 4, entropy_weight: 0.0}
optimizer:
  lr: 5e-4
  schedule: {shape: linear, final: 0.03, span: 1_000_000}
