# @package _global_
# RND with prioritised oversampled replay on Montezuma's Revenge (Sovrano, 2019).
defaults:
  - override /algo: ppo
  - override /env: montezuma_revenge
  - override /preprocess: atari_plain
  - override /network: openai_large
  - override /intrinsic: rnd
  - override /replay: poer

use_tuned: false
total_steps: 1_073_741_824
num_envs: 128
unroll_length: 128
warmup_steps: 1024
env: {max_frames: 12_004, full_action_space: true}
preprocess:
  atari: {size: [42, 42], max_pool: false, life_ends_episode: false, noop_max: 0, fire: false}
  clip_reward: {method: clamp}
  select_actions: {actions: [1, 2, 3, 4, 5, 11, 12]}
network: {predictor_summary: rows}
algo:
  gamma: 0.999
  epochs: 1
  minibatches: 1
  clip: 0.1
  clip_value: true
  normalize_advantage: false
  runtime_advantage: true
  refresh_values: false
  entropy_weight: 0.001
  value_weight: 1.0
  critic_lr: 1e-4
intrinsic:
  scaling: none
  start_step: 1_048_576
  newest_frame: false
  padded: true
  outputs: 512
  predictor_layers: [512, 512]
  epochs: 1
  minibatches: 8
  share: 0.5
replay: {batch_size: 16, start_step: 1_048_576}
optimizer: {lr: 1e-4, eps: 1e-8, max_grad_norm: null}
