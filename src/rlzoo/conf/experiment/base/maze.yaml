# @package _global_
# What the published maze recipes share (Jiang et al., 2021). They did not bootstrap at the step limit.
defaults:
  - override /algo: ppo
  - override /env: maze
  - override /backend: processes
  - override /preprocess: terminal_time_limit

use_tuned: false
total_steps: 250_000_000
num_envs: 32
unroll_length: 256
env: {walls: 25, variable_walls: false, edits: [wall, floor, goal, agent]}
algo: {gamma: 0.995, lam: 0.95, epochs: 5, minibatches: 1, clip_value: true, entropy_weight: 0.0}
optimizer: {lr: 1e-4}
