# @package _global_
# Robust PLR with JaxUED's defaults (Coward et al., 2024).
defaults:
  - base/maze
  - override /curriculum: robust_plr

env: {walls: 50} # the sampler places half of its budget
algo: {lam: 0.98, entropy_weight: 0.001}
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
    replay_prob: 0.8
