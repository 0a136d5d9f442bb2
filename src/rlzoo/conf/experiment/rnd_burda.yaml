# @package _global_
# Random network distillation on Montezuma's Revenge (Burda et al., 2018), with 128 environments.
defaults:
  - override /algo: ppo
  - override /env: montezuma_revenge
  - override /preprocess: atari_plain
  - override /network: openai_large
  - override /intrinsic: rnd

use_tuned: false
total_steps: 492_000_000
num_envs: 128
unroll_length: 128
warmup_steps: 819_200
env: {sticky_actions: 0.25, max_frames: 18_000, full_action_space: true}
preprocess:
  atari: {life_ends_episode: false, noop_max: 0, fire: false}
network: {padded_trunk: null}
algo: {gamma: 0.999, clip: 0.1, entropy_weight: 0.001, value_weight: 1.0, normalize_advantage: false}
intrinsic: {outputs: 512, predictor_layers: [512, 512], share: 0.25}
optimizer: {lr: 1e-4, eps: 1e-8, max_grad_norm: null}
