# Learn from each fresh unroll once.
name: none
