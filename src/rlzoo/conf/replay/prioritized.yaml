# Replay in proportion to the value's error.
name: buffered
sampling: proportional
poisson_mean: 0.0
