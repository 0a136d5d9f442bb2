# @package _global_
# Robust PLR as in the minimax library (Jiang et al., 2023).
defaults:
  - base/maze
  - override /curriculum: robust_plr

env: {walls: 120} # the sampler places half of its budget
algo: {gamma: 0.999, lam: 0.98}
optimizer: {lr: 3e-4}
curriculum:
  generator: random
  lookahead: 1
  buffer:
    min_fill: 0.5
    reject_unsolvable: false
    capacity: 4000
    score: grounded_signed_value_loss
    transform: rank
    temperature: 0.3
    staleness: 0.3
    replay_prob: 0.5
