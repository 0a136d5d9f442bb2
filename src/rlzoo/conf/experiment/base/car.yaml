# @package _global_
# What the published car recipes share (Jiang et al., 2021). They did not bootstrap at the step limit.
# They average the entropy over the car's three actions, so the students' weights here are a third of theirs.
defaults:
  - override /algo: ppo
  - override /env: car_racing
  - override /network: car
  - override /preprocess: [terminal_time_limit, normalize_reward]

use_tuned: false
total_steps: 5_500_000
num_envs: 16
unroll_length: 125
env: {grayscale: false, camera: velocity, grass_above: 185}
algo: {gamma: 0.99, lam: 0.9, epochs: 8, minibatches: 4, value_loss: huber, entropy_weight: 0.0}
