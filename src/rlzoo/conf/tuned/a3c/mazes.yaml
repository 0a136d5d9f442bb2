# @package _global_
unroll_length: 64
network: {core_size: 64}
algo: {entropy_weight: 0.0003}
optimizer: {lr: 1e-3, eps: 1e-8}
