# @package _global_
num_envs: 16
unroll_length: 64
algo: {gamma: 0.995, lam: 0.97, epochs: 4, minibatches: 4}
optimizer:
  lr: 1e-3
  schedule: {shape: linear, final: 0.03, span: auto, min_span: 1_000_000}
