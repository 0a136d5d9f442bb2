# @package _global_
defaults:
  - override /network: nature
  - override /preprocess: control
