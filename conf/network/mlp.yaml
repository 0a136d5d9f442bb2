# Separate policy and value towers, each of two ReLU layers of 64.
name: actor_critic
towers: [64, 64]
tower_bias: 0.05 # with none, an observation of zeros would pass no gradient
