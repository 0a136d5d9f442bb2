# @package _global_
defaults:
  - pixel_control
