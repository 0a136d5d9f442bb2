# @package _global_
unroll_length: 20
warmup_steps: 1024
optimizer: {lr: 3e-4, eps: 1e-5, max_grad_norm: 5.0}
