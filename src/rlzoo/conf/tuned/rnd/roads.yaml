# @package _global_
defaults:
  - rnd/pixels
