# Replay of the trajectories most like what the actors see now.
name: buffered
sampling: attentive
poisson_mean: 0.0
