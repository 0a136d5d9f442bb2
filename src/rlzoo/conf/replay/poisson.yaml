# Whole batches of replay after each fresh one, four on average, as in ACER.
name: buffered
capacity: 50_000
share: 0.0
poisson_mean: 4.0
