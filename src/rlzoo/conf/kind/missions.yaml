# @package _global_
# An image with an instruction in text, as in MiniGrid.
defaults:
  - pixels

total_steps: 1_000_000
# Without a layer on both together, the words could only shift the logits, whatever is in view.
network: {image_layers: [128], joint_layers: [256]}
