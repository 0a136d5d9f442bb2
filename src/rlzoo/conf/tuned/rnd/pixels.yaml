# @package _global_
num_envs: 32
unroll_length: 64
warmup_steps: 4096
algo: {gamma: 0.999, epochs: 3, minibatches: 8, clip: 0.1, entropy_weight: 0.003}
network: {value_gain: 0.1}
intrinsic: {outputs: 256, predictor_layers: [256], epochs: 1, lr: 1e-4}
optimizer: {lr: 2.5e-4}
