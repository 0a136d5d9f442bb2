# @package _global_
num_envs: 32
unroll_length: 64
algo: {epochs: 4, minibatches: 4, entropy_weight: 0.003}
optimizer:
  lr: 1e-3
  schedule: {shape: linear, final: 0.03, span: 1_000_000}
