# @package _global_
num_envs: 16
unroll_length: 16
# The value has a rate of its own: with the policy's, many seeds fail to learn the pendulum.
algo: {lam: 0.95, entropy_weight: 0.0, critic_lr: 3e-3}
optimizer:
  lr: 7e-4
  schedule: {shape: linear, final: 0.03, span: auto, min_span: 1_000_000}
