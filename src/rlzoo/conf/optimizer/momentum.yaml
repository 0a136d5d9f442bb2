# Gradient descent with momentum.
name: sgd
momentum: 0.9
