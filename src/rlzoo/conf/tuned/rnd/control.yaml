# @package _global_
# Rewards are not normalised: until the first real one, that would magnify small costs above any bonus.
defaults:
  - /tuned/ppo/control
  - override /preprocess: [normalize_obs, rescale_action]

warmup_steps: 4096
intrinsic: {scaling: reward_std, weight: 2.0, epochs: 1}
