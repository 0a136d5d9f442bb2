# @package _global_
# PPO with intrinsic=rnd.
defaults:
  - override /intrinsic: rnd

algo: {name: ppo}
