# Separate policy and value towers, each of two tanh layers of 64.
name: actor_critic
towers: [64, 64]
activation: tanh # with ReLU, values grow with the input's size, and on Acrobot the policy learns to keep still
