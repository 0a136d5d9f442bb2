# Prioritised oversampled replay of segments that were rewarded, that led to a reward, and the rest.
name: buffered
capacity: 16_384
share: 0.0
poisson_mean: 0.5
classes: all
insertion: priority
sampling: proportional
priority: reward
