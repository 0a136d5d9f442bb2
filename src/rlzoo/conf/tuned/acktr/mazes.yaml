# @package _global_
num_envs: 16
unroll_length: 256
algo: {gamma: 0.99, lam: 0.9, value_weight: 1.0}
network: {core: none} # K-FAC cannot train a recurrent core
