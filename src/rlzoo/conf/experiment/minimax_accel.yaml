# @package _global_
# ACCEL as in the minimax library (Jiang et al., 2023).
defaults:
  - base/maze
  - override /curriculum: accel

algo: {gamma: 0.999, lam: 0.98}
optimizer: {lr: 3e-4}
curriculum:
  generator: simple
  lookahead: 1
  editor: {edits: 20, prob: 1.0, parents: batch}
  buffer:
    min_fill: 0.5
    reject_unsolvable: false
    capacity: 4000
    score: grounded_signed_value_loss
    transform: rank
    temperature: 0.3
    staleness: 0.5
    replay_prob: 0.8
