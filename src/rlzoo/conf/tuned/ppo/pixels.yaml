# @package _global_
num_envs: 16
unroll_length: 64
warmup_steps: 1024
algo: {epochs: 3, minibatches: 4, clip: 0.1, lam: 0.9, value_weight: 1.0}
optimizer:
  lr: 5e-4
  max_grad_norm: 1.0
  schedule: {shape: linear, final: 0.4, span: 400_000}
