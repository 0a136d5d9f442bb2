# @package _global_
num_envs: 16
unroll_length: 256
algo: {gamma: 0.99, lam: 0.9, normalize_advantage: true, entropy_weight: 0.01}
network: {core_size: 64}
optimizer: {lr: 3e-3}
