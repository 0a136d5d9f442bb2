# @package _global_
# ACCEL from empty mazes (Parker-Holder et al., 2022).
defaults:
  - base/maze
  - override /curriculum: accel

total_steps: 369_000_000
env: {walls: 0, edits: [wall, floor, goal]}
curriculum:
  generator: design
  editor: {edits: 5, prob: 1.0, parents: hard}
  buffer:
    min_fill: 0.5
    reject_unsolvable: false
    capacity: 4000
    score: positive_value_loss
    transform: rank
    temperature: 0.3
    staleness: 0.3
    replay_prob: 0.8
