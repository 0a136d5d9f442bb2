# @package _global_
# V-trace with half of each batch replayed: the defaults of parralplex/elite_buffer_vtrace.
defaults:
  - override /algo: vtrace
  - override /preprocess: atari_deepmind
  - override /network: strided
  - override /optimizer: rmsprop
  - override /replay: uniform

use_tuned: false
total_steps: 15_000_000
num_envs: 35
unroll_length: 10
algo: {policy_cloning_weight: 0.05}
network: {pixel_scale: 1.0} # its rate was chosen for pixels from 0 to 255
replay: {batch_size: 100, share: 0.5, capacity: 10_000, min_steps: 10_000}
backend: {max_lag: 1}
optimizer:
  lr: 8e-4
  eps: 0.01
  max_grad_norm: 40
  schedule: {shape: quadratic, final: 0.0125, span: 10_000, unit: updates}
