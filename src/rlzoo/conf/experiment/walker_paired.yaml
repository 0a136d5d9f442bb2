# @package _global_
# PAIRED on the walker (Parker-Holder et al., 2022).
defaults:
  - base/walker
  - override /curriculum: paired

curriculum:
  teacher:
    algo: {epochs: 8, minibatches: 4, entropy_weight: 0.01}
    network: {policy_gain: 1.0}
    normalize_reward: true
