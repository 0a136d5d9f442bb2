# @package _global_
num_envs: 16
unroll_length: 16
# With one rate for the policy and the value, the pendulum was not learnt on many seeds.
algo: {lam: 0.95, entropy_weight: 0.0, critic_lr: 3e-3}
optimizer:
  lr: 7e-4
  schedule: {shape: linear, final: 0.03, span: auto, min_span: 1_000_000}
