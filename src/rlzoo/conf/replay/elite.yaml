# Replay of the trajectories whose features have drifted least, and that were least used.
name: buffered
sampling: elite
poisson_mean: 0.0
