# @package _global_
# PPO with curriculum=cloned_paired.
defaults:
  - override /curriculum: cloned_paired

algo: {name: ppo}
