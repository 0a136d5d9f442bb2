# @package _global_
defaults:
  - rnd/control
