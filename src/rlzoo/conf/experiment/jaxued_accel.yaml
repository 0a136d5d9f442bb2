# @package _global_
# ACCEL with JaxUED's defaults (Coward et al., 2024).
defaults:
  - base/maze
  - override /curriculum: accel

env: {walls: 50} # the sampler places half of its budget
algo: {lam: 0.98, entropy_weight: 0.001}
curriculum:
  generator: random
  lookahead: 1
  editor: {edits: 5, prob: 1.0, parents: batch}
  buffer:
    min_fill: 0.5
    reject_unsolvable: false
    capacity: 4000
    score: grounded_signed_value_loss
    transform: rank
    temperature: 0.3
    staleness: 0.3
    replay_prob: 0.8
