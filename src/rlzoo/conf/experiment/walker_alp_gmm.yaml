# @package _global_
# ALP-GMM on the walker (Parker-Holder et al., 2022).
defaults:
  - base/walker
  - override /curriculum: alp_gmm
