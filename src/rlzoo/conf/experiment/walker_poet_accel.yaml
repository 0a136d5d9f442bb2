# @package _global_
# ACCEL on POET's five parameters (Parker-Holder et al., 2022).
defaults:
  - walker_accel
  - override /env: walker_poet
