# @package _global_
defaults:
  - control
