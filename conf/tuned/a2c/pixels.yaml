# @package _global_
num_envs: 16
unroll_length: 5
warmup_steps: 1024
optimizer:
  lr: 5e-4
  schedule: {shape: linear, final: 0.1, span: 10_000_000}
