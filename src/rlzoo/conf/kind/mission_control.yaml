# @package _global_
defaults:
  - pixel_control

network: {joint_layers: [256]} # where the words meet the image
