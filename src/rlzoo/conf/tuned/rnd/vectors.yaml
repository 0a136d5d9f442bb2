# @package _global_
# Rewards are not normalised: until the first real one, that would magnify small costs above any bonus.
defaults:
  - /tuned/ppo/vectors
  - override /preprocess: normalize_obs
