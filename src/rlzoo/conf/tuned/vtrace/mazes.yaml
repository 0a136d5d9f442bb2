# @package _global_
num_envs: 16
unroll_length: 256
algo: {reduction: mean, gamma: 0.99, lam: 0.9, entropy_weight: 0.0003}
network: {core_size: 64}
optimizer: {lr: 3e-3, eps: 1e-8}
