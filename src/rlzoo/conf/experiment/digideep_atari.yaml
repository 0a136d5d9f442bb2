# @package _global_
# PPO with clipped values and periodic tests: the Atari parameters of sharif1093/digideep.
defaults:
  - override /algo: ppo
  - override /preprocess: atari_deepmind
  - override /network: nature_narrow

use_tuned: false
total_steps: 204_800_000
max_seconds: 72_000
num_envs: 8
unroll_length: 128
algo: {clip: 0.1, clip_value: true}
network: {core_size: 512}
optimizer: {lr: 2.5e-4}
test: {every_steps: 204_800, episodes: 10, num_envs: 8, greedy: true}
checkpoint: {every_steps: 204_800}
log: {window: 10}
