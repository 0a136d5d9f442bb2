# @package _global_
num_envs: 16
unroll_length: 2000
algo: {gamma: 0.99, lam: 0.9, epochs: 4, minibatches: 32, entropy_weight: 0.001}
network: {log_std: -0.5}
optimizer:
  lr: 1e-3
  schedule: {shape: linear, final: 0.1, span: auto, min_span: 30_000_000}
