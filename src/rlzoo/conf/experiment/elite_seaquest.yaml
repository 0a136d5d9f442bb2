# @package _global_
# Elite replay on Seaquest, as in parralplex/elite_buffer_vtrace.
# The source gives the mix as 8:2 with no order, and this takes 8 to be the replayed part.
defaults:
  - elite_breakout
  - override /env: seaquest

replay: {share: 0.8}
