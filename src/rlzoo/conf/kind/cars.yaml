# @package _global_
defaults:
  - override /network: nature
  - override /preprocess: normalize_reward

total_steps: 1_500_000
network: {continuous: beta, convs: [[16, 8, 4], [32, 4, 2], [32, 3, 2]], image_layers: [512], pixel_scale: 0.02, pixel_shift: -2.8}
test: {every_steps: 250_000, episodes: 5}
