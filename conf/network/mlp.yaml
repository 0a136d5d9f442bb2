# Separate policy and value towers, each of two ReLU layers of 64.
name: actor_critic
towers: [64, 64]
