# Half of each batch drawn evenly from the recent past.
name: buffered
poisson_mean: 0.0
