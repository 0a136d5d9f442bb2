# @package _global_
num_envs: 32
unroll_length: 256
algo: {gamma: 0.995, lam: 0.95, epochs: 2, minibatches: 4, entropy_weight: 0.003}
network: {core_size: 64}
optimizer:
  lr: 3e-3
  schedule: {shape: linear, final: 0.1, span: auto, min_span: 20_000_000}
