# @package _global_
defaults:
  - ppo/control

# A swing takes a few dozen steps. With a longer horizon it is learnt later, and on some seeds only in part.
algo: {gamma: 0.95}
